"""What was launched, and where. Written once, when a run starts."""

from dataclasses import dataclass

FORMAT_VERSION = 1


@dataclass(frozen=True)
class RunHost:
    name: str
    folder: str
    """The run's folder on the host."""
    ranks: tuple[int, ...]
    gpus: tuple[int, ...] = ()
    container: str | None = None
    python: str | None = None
    interface: str = ""
    address: str = ""
    command: str = ""
    clock_offset: float = 0
    """How far the host's clock was ahead of the controller's, in seconds."""

    def gpu_of(self, rank: int) -> int | None:
        return dict(zip(self.ranks, self.gpus, strict=False)).get(rank)


@dataclass(frozen=True)
class Source:
    """One stream of output: a rank's, or that of a host's launcher."""

    host_index: int
    host: str
    rank: int | None = None

    @property
    def log_name(self) -> str:
        return "launcher" if self.rank is None else f"rank-{self.rank}"

    @property
    def title(self) -> str:
        return "launcher" if self.rank is None else f"rank {self.rank}"


@dataclass(frozen=True)
class RunRecord:
    format: int
    id: str
    created: float
    launcher: str
    port: int
    hosts: tuple[RunHost, ...]
    ssh_config: str | None = None

    @property
    def world_size(self) -> int:
        return sum(len(host.ranks) for host in self.hosts)

    def sources(self) -> list[Source]:
        """The ranks in order, and then the launchers."""
        ranks = [Source(index, host.name, rank) for index, host in enumerate(self.hosts) for rank in host.ranks]
        return ranks + [Source(index, host.name) for index, host in enumerate(self.hosts)]
