"""Finds out what environment and folder a job would start in."""

from __future__ import annotations

import json
import shlex
import sys
import tempfile
from typing import NamedTuple

from . import commands, shell

_TIMEOUT = 45
_RESULT = "@@rankwizard-environment@@"
_DUMP = f"""
import json, os, resource, sys
limits = dict((name, resource.getrlimit(getattr(resource, name))) for name in ("RLIMIT_NOFILE", "RLIMIT_MEMLOCK"))
print("\\n{_RESULT}", json.dumps([sys.argv[1], os.getcwd(), dict(os.environ), limits]))
"""


class Environment(NamedTuple):
    mode: str
    reached: bool
    """False when the shell ended, or ran out of time, before the job would have started."""
    setup_status: int | None
    output: str
    folder: str
    variables: dict[str, str]
    limits: dict[str, list[int]]


def enter(login: bool, setup: str = "", prelude: str = "") -> Environment:
    """Takes the same way in as the job will, and reports from the place where the launcher would start."""
    script = f'{prelude}\nexec {shlex.quote(sys.executable)} -I -c {shlex.quote(_DUMP)} "$1"'
    with tempfile.TemporaryDirectory(prefix="rankwizard-") as folder:
        for mode in shell.LOGIN_MODES if login else shell.INHERITING_MODES:
            argv, options = shell.prepare(folder, mode, setup, script)
            outcome = commands.run(argv, _TIMEOUT, **options)
            if shell.STARTED in outcome.output:
                break
    output, _, result = outcome.output.rpartition(shell.STARTED)[2].partition(_RESULT)
    output = output.replace(f"{folder}/", "")[-2000:]
    if not result:
        return Environment(mode, False, outcome.status, output, "", {}, {})
    (status, workdir, variables, limits), _ = json.JSONDecoder().raw_decode(result.lstrip())
    return Environment(mode, True, int(status), output, workdir, variables, limits)
