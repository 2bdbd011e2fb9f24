"""The rank map: which ranks run on which host, and on which GPUs."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from rankwizard.errors import InputError
from rankwizard.facts import HostFacts
from rankwizard.job.model import Host, Job
from rankwizard.job.values import parse_gpus

VISIBLE_GPUS = "CUDA_VISIBLE_DEVICES"


@dataclass(frozen=True)
class Placement:
    ranks: tuple[int, ...]
    gpus: tuple[int, ...]
    """The GPUs that the host's ranks can see, by nvidia-smi's numbers."""

    def gpu_of(self, local_rank: int) -> int | None:
        return self.gpus[local_rank] if local_rank < len(self.gpus) else None


def place_ranks(job: Job, facts: Sequence[HostFacts]) -> list[Placement]:
    placements = []
    first_rank = 0
    for host, known in zip(job.hosts, facts, strict=True):
        procs = job.settings_for(host).procs
        gpus = chosen_gpus(job, host, known)
        if not names_gpus(job, host):
            gpus = gpus[:procs]
        count = procs or len(gpus) or 1
        placements.append(Placement(tuple(range(first_rank, first_rank + count)), gpus))
        first_rank += count
    return placements


def names_gpus(job: Job, host: Host) -> bool:
    return host.gpus is not None or VISIBLE_GPUS in job.settings_for(host).env


def chosen_gpus(job: Job, host: Host, facts: HostFacts) -> tuple[int, ...]:
    """The user's choice. Without one, the free GPUs, and busy ones only as far as they are needed."""
    if host.gpus is not None:
        return host.gpus
    settings = job.settings_for(host)
    visible = visible_gpus(job, host, facts)
    if VISIBLE_GPUS in settings.env:
        return visible or ()
    devices = [gpu for gpu in (facts.gpus.devices if facts.gpus else ()) if visible is None or gpu.index in visible]
    # A slice of a GPU, and then a faulty GPU, only where there is nothing better.
    best = min(((bool(gpu.fault), gpu.mig) for gpu in devices), default=None)
    devices = [gpu for gpu in devices if (bool(gpu.fault), gpu.mig) == best]
    free = [gpu.index for gpu in devices if not gpu.busy]
    busy = [gpu.index for gpu in sorted(devices, key=lambda gpu: gpu.memory_used or 0) if gpu.busy]
    wanted = settings.procs or len(free) or len(busy)
    return tuple(sorted(free + busy[: max(0, wanted - len(free))]))


def visible_gpus(job: Job, host: Host, facts: HostFacts) -> tuple[int, ...] | None:
    """What the user's own CUDA_VISIBLE_DEVICES allows: None if it is not set, nothing if it is not numbers."""
    value = facts.variable(VISIBLE_GPUS)
    if value is None:
        value = job.settings_for(host).env.get(VISIBLE_GPUS)
    if value is None:
        return None
    with contextlib.suppress(InputError):
        return parse_gpus(value)
    return ()
