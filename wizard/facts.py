"""What the hosts told us, as plain data. Checks and plans are pure functions of a job and these."""

import ipaddress
from dataclasses import dataclass, field
from typing import Literal

IPInterface = ipaddress.IPv4Interface | ipaddress.IPv6Interface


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

    @property
    def busy(self) -> bool:
        # In a container other people's processes are hidden, so memory counts too. A desktop takes less.
        used, total = self.memory_used or 0, self.memory_total or 0
        return bool(self.users) or used > max(1500, total * 0.05)


@dataclass(frozen=True)
class Gpus:
    devices: tuple[Gpu, ...] = ()
    problem: str | None = None


@dataclass(frozen=True)
class Python:
    path: str
    version: str | None = None
    packages: dict[str, str] = field(default_factory=dict)
    on_path: bool = False
    import_error: str | None = None
    module_found: bool | None = None
    problem: str | None = None
    timed_out: bool = False


@dataclass(frozen=True)
class PathFacts:
    path: str
    kind: Literal["file", "folder", "missing", "forbidden"]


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
    needs: tuple[PathFacts, ...] = ()
    python: Python | None = None
    variables: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class HostFacts:
    """A part is None until it has arrived. If it never will, `gaps` says why under the part's name."""

    problem: AccessProblem | None = None
    identity: Identity | None = None
    network: Network | None = None
    gpus: Gpus | None = None
    pythons: tuple[Python, ...] | None = None
    software: Software | None = None
    gaps: dict[str, str] = field(default_factory=dict)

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
    outcome: Literal["ok", "dropped", "refused", "rejected", "no-route", "wrong-host"]
    seconds: float = 0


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

    def first_listing(self, index: int) -> int:
        """The first host of the job that is the same machine as this one."""
        own = self.hosts[index].identity
        same = (
            at for at, host in enumerate(self.hosts) if own and host.identity and host.identity.machine == own.machine
        )
        return next(same, index)

    def networked_hosts(self) -> list[int]:
        """The hosts that can take part in the network test."""
        return [
            index
            for index, host in enumerate(self.hosts)
            if host.network and not host.problem and self.first_listing(index) == index
        ]
