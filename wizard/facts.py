"""What the hosts told us, as plain data. Checks and plans are pure functions of a job and these."""

import ipaddress
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Literal

IPInterface = ipaddress.IPv4Interface | ipaddress.IPv6Interface
UNLIMITED = -1


@dataclass(frozen=True)
class AccessProblem:
    """Why we have no agent on a host. `code` is a finding's code."""

    code: str
    cause: str
    evidence: tuple[str, ...] = ()
    fix: str | None = None


@dataclass(frozen=True)
class Identity:
    hostname: str
    user: str
    home: str
    machine: str


@dataclass(frozen=True)
class Interface:
    name: str
    addresses: tuple[str, ...]
    up: bool = True
    mtu: int = 1500
    speed: int | None = None
    default_route: bool = False

    @property
    def parsed(self) -> list[IPInterface]:
        return [ipaddress.ip_interface(address) for address in self.addresses]

    @property
    def main_address(self) -> IPInterface | None:
        """The address that gloo and NCCL would use: the first. IPv6's link-local ones cannot serve."""
        return next((each for each in self.parsed if each.version == 4 or not each.ip.is_link_local), None)


@dataclass(frozen=True)
class Network:
    interfaces: tuple[Interface, ...]
    resolves_to: tuple[str, ...] | None
    """The addresses of the host's own name. None when the look-up did not answer."""

    def owns(self, address: str) -> bool:
        return any(str(own.ip) == address for interface in self.interfaces for own in interface.parsed)


@dataclass(frozen=True)
class GpuUser:
    pid: int
    program: str
    memory: int | None = None
    owner: str | None = None

    def __str__(self) -> str:
        return f"{self.owner}'s {self.program}" if self.owner else self.program


@dataclass(frozen=True)
class Gpu:
    """Memory is in MiB. None means that nvidia-smi did not know."""

    index: int
    name: str
    memory_total: int | None = None
    memory_used: int | None = None
    utilization: int | None = None
    users: tuple[GpuUser, ...] = ()
    fault: str | None = None
    mig: bool = False
    slices: tuple[str, ...] | None = None
    """Its MIG slices, where they could be listed."""

    @property
    def busy(self) -> bool:
        # In a container other people's processes are hidden, so memory counts too. A desktop takes less.
        used, total = self.memory_used or 0, self.memory_total or 0
        return bool(self.users) or used > max(1500, total * 0.05)


@dataclass(frozen=True)
class Gpus:
    devices: tuple[Gpu, ...] = ()
    problem: str | None = None
    driver: str | None = None


@dataclass(frozen=True)
class Python:
    path: str
    version: str | None = None
    packages: dict[str, str] = field(default_factory=dict)
    prefix: str = ""
    on_path: bool = False
    cuda: str | None = None
    """The CUDA version that its torch was built for."""
    rocm: bool = False
    problem: str | None = None
    timed_out: bool = False


@dataclass(frozen=True)
class PathFacts:
    path: str
    kind: Literal["file", "folder", "missing", "forbidden"]
    size: int | None = None
    files: int | None = None
    digest: str | None = None
    """Of its size and a bounded sample."""

    @property
    def is_there(self) -> bool:
        return self.kind in ("file", "folder")


@dataclass(frozen=True)
class SourceFile:
    path: str
    digest: str


class Sureness(IntEnum):
    """How sure it is that an import statement runs."""

    ALWAYS = 0
    IN_A_FUNCTION = 1
    GUARDED = 2


@dataclass(frozen=True)
class MissingImport:
    name: str
    sureness: Sureness
    place: str


@dataclass(frozen=True)
class Code:
    """What reading the script, and the project's files that it imports, has shown."""

    files: dict[str, SourceFile] = field(default_factory=dict)
    """By module name. A script is `__main__`."""
    missing: tuple[MissingImport, ...] = ()
    syntax_error: str | None = None
    backend: str | None = None
    """Set only if the script leaves no doubt."""
    mentions_gpus: bool = False
    has_workers: bool = False
    changes_imports: bool = False
    """It edits `sys.path` or the like, so a module that we cannot find may be found after all."""
    cut_short: bool = False
    problem: str | None = None


@dataclass(frozen=True)
class Framework:
    """What importing it has shown."""

    import_error: str | None = None
    nccl: str | None = None
    backends: tuple[str, ...] = ()


@dataclass(frozen=True)
class Space:
    path: str
    free: int
    device: int = 0
    out_of_inodes: bool = False


@dataclass(frozen=True)
class Software:
    """As the job will see it: after logging in and `setup`, in `workdir`, with `env`."""

    shell_mode: str = "login-interactive"
    reached: bool = True
    setup_status: int | None = 0
    setup_output: str = ""
    workdir: PathFacts | None = None
    script: PathFacts | None = None
    script_found_in: tuple[str, ...] = ()
    needs: dict[str, PathFacts] = field(default_factory=dict)
    arguments: dict[str, PathFacts] = field(default_factory=dict)
    """For the script's arguments that look like paths."""
    code: Code | None = None
    python: Python | None = None
    in_trial: bool = False
    """The job's Python is importing the framework, and will wait for the trial all-reduce."""
    variables: dict[str, str] = field(default_factory=dict)
    """The few whose values are no secret."""
    variable_names: tuple[str, ...] = ()
    space: Space | None = None
    open_files: tuple[int, int] = (UNLIMITED, UNLIMITED)
    """The soft and the hard limit."""
    locked_memory: tuple[int, int] = (UNLIMITED, UNLIMITED)
    cuda_compat: bool = False


@dataclass(frozen=True)
class RdmaPort:
    name: str
    state: str
    layer: str
    rate: str = ""

    @property
    def active(self) -> bool:
        return self.state == "ACTIVE"


@dataclass(frozen=True)
class Leftover:
    pid: int
    rank: int | None
    """None for a launcher."""
    script: str | None = None
    certain: bool = True
    """If not, all that marks it is a RANK variable."""


@dataclass(frozen=True)
class Health:
    shm: Space | None = None
    home: Space | None = None
    tmp: Space | None = None
    memory: int | None = None
    logout_setting: str | None = None
    """The file that has systemd end the user's programs at logout."""
    firewall: str | None = None
    rdma: tuple[RdmaPort, ...] = ()
    rdma_opens: bool = False
    leftovers: tuple[Leftover, ...] = ()


@dataclass(frozen=True)
class HostFacts:
    """A part is None until it has arrived. If it never will, `gaps` says why under the part's name."""

    problem: AccessProblem | None = None
    identity: Identity | None = None
    network: Network | None = None
    gpus: Gpus | None = None
    pythons: tuple[Python, ...] | None = None
    software: Software | None = None
    framework: Framework | None = None
    health: Health | None = None
    clock_offset: float = 0
    """How far its clock is ahead of this machine's, in seconds."""
    gaps: dict[str, str] = field(default_factory=dict)

    @property
    def code(self) -> Code:
        return (self.software and self.software.code) or Code()

    @property
    def python(self) -> Python | None:
        return self.software.python if self.software else None

    def variable(self, name: str) -> str | None:
        return self.software.variables.get(name) if self.software else None

    def pythons_with(self, package: str) -> list[Python]:
        return [python for python in self.pythons or () if package in python.packages]

    def shorten(self, path: str) -> str:
        home = self.identity.home.rstrip("/") if self.identity else ""
        return "~" + path.removeprefix(home) if home and f"{path}/".startswith(f"{home}/") else path


@dataclass(frozen=True)
class Dial:
    """One host's attempt to connect to another's address. Hosts are given by their place in the job."""

    source: int
    target: int
    address: str
    outcome: Literal["ok", "dropped", "refused", "rejected", "no-route", "wrong-host", "stalled"]
    seconds: float = 0
    """The round-trip time, if it connected."""
    source_address: str | None = None
    arrived: int = 0
    """If it stalled: the size of the last packet that arrived, and of the one that did not."""
    lost: int = 0


@dataclass(frozen=True)
class Speed:
    source: int
    target: int
    megabits: float


@dataclass(frozen=True)
class TrialRank:
    rank: int
    stage: Literal["starting", "device", "joining", "reducing", "done"] = "starting"
    error: str | None = None
    signal: int | None = None


@dataclass(frozen=True)
class Trial:
    """A real all-reduce among all of the job's ranks."""

    backend: str
    ranks: tuple[TrialRank, ...]
    seconds: float
    output: tuple[str, ...] = ()
    """By host."""
    cured_by: str | None = None
    """A variable with which it passed after it had failed."""
    problem: str | None = None
    """Why it could not be carried through."""

    @property
    def passed(self) -> bool:
        return all(rank.stage == "done" for rank in self.ranks)


@dataclass(frozen=True)
class Port:
    number: int
    free: bool = True
    forbidden: bool = False
    holder: str | None = None


@dataclass(frozen=True)
class Survey:
    hosts: tuple[HostFacts, ...]
    """In the order of the job's hosts."""
    dials: tuple[Dial, ...] = ()
    port: Port | None = None
    master_dials: tuple[Dial, ...] = ()
    """To the first host, on the job's port."""
    speeds: tuple[Speed, ...] = ()
    trial: Trial | None = None

    def first_listing(self, index: int) -> int:
        """The first host of the job that is the same machine as this one."""
        own = self.hosts[index].identity
        same = (
            at for at, host in enumerate(self.hosts) if own and host.identity and host.identity.machine == own.machine
        )
        return next(same, index)

    def reached(self) -> dict[int, HostFacts]:
        """By their place in the job, and each machine once."""
        return {
            index: host
            for index, host in enumerate(self.hosts)
            if not host.problem and self.first_listing(index) == index
        }

    def networked_hosts(self) -> list[int]:
        """The hosts that can take part in the network test."""
        return [index for index, host in self.reached().items() if host.network]
