import sys

from rankwizard.cli.main import main

sys.exit(main())
