"""What every launcher module provides."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from rankwizard.errors import InputError
from rankwizard.job.model import TEST_JOB


@dataclass(frozen=True)
class Seat:
    """One host's place in the job: all that its launcher must be told."""

    python: str
    command: tuple[str, ...]
    node_rank: int
    nodes: int
    ranks: tuple[int, ...]
    world_size: int
    address: str
    master_address: str
    master_port: int


@dataclass(frozen=True)
class LauncherReport:
    """What a launcher's own output says of how things ended on its host."""

    exit_codes: dict[int, int] = field(default_factory=dict)
    """By local rank. A negative code is a signal."""
    closed_pids: frozenset[int] = frozenset()
    """Ranks that the launcher ended itself, because another had failed."""
    received_signal: int | None = None


class Launcher(ABC):
    name: str
    framework: str
    """The import name of the package that the job's Python must have."""
    framework_title: str
    install_hint: str
    oldest_tested: str
    meets_over_http = False
    """Whether a proxy would come between its hosts."""

    @abstractmethod
    def argv(self, seat: Seat) -> list[str]: ...

    @abstractmethod
    def read_output(self, text: str) -> LauncherReport: ...

    def validate_command(self, command: tuple[str, ...]) -> None:
        """Raises InputError unless this is a script or `-m module`, with arguments."""
        if not command or not command[0]:
            raise InputError("The command is empty. Name your script, like train.py.")
        first = command[0]
        if re.fullmatch(r"python[\d.]*|torchrun|accelerate|deepspeed|mpirun|srun", PurePosixPath(first).name):
            raise InputError(f"Leave out `{first}` and its options. Write only your script and its arguments.")
        if re.match(r"[A-Z_][A-Z0-9_]*=", first):
            name = first.partition("=")[0]
            raise InputError(f"Start with your script. Set {name} with `export` in the set-up line, or in `env`.")
        if first in ("bash", "sh") or first.endswith(".sh"):
            raise InputError(f"{self.name} starts a Python script. Name the .py file that your shell script runs.")
        if first.startswith("builtin:") and first != TEST_JOB:
            raise InputError(f"There is no {first}. The built-in job is {TEST_JOB}.")
        if first.startswith("-") and not (first == "-m" and len(command) > 1):
            raise InputError("Start with your script, like train.py, or with -m and a module's name.")

    def entry_point(self, command: tuple[str, ...]) -> tuple[str | None, str | None]:
        """The script, or else the module, that must exist on the host."""
        if command[0] == "-m":
            return None, command[1]
        return None if command[0] == TEST_JOB else command[0], None
