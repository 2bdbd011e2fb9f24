"""A terminal wizard for a first multi-node training job. No Python name in it is public."""

import warnings

# cryptography warns of old algorithms that asyncssh merely lists. The user can do nothing about it.
warnings.filterwarnings("ignore", module=r"asyncssh\.crypto\..*")

__version__ = "0.1.0"
