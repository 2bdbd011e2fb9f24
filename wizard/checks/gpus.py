"""Do the chosen GPUs exist, and are they free?"""

from collections.abc import Iterator

from rankwizard.checks.grouping import Edit, Fault, check_each_host
from rankwizard.facts import Gpu, HostFacts, Survey
from rankwizard.findings import Finding, Severity
from rankwizard.job.model import Job
from rankwizard.launchers.placement import Placement, place_ranks
from rankwizard.text import count, last_lines, number_ranges, size


def check(job: Job, survey: Survey) -> Iterator[Finding]:
    placements = place_ranks(job, survey.hosts)
    return check_each_host(job, survey, lambda job, index, facts: _check_host(job, index, facts, placements[index]))


def describe_use(gpu: Gpu) -> str:
    """`free`, or who is using it and how much."""
    if not gpu.busy:
        return "free"
    who = ", ".join(dict.fromkeys(map(str, gpu.users))) or "a process that we cannot see"
    return f"used by {who}" + ("" if gpu.memory_used is None else f" ({size(gpu.memory_used * 2**20)})")


def _check_host(job: Job, index: int, facts: HostFacts, placement: Placement) -> Iterator[Fault]:
    if facts.gpus is None:
        return
    if facts.gpus.problem:
        yield Fault(
            "not-checked",
            "nvidia-smi could not list the GPUs",
            last_lines(facts.gpus.problem, 4),
            fix="If the job needs GPUs, get `nvidia-smi` to work on that host first.",
        )
        return
    devices = {gpu.index: gpu for gpu in facts.gpus.devices}
    host = job.hosts[index]
    automatic = Edit("Choose free GPUs", lambda edited: edited.with_host(index, gpus=None))
    if missing := [number for number in placement.gpus if number not in devices]:
        present = f"its GPUs are {number_ranges(devices)}." if devices else "nvidia-smi finds no GPU."
        edit = automatic if host.gpus else None
        yield Fault("gpu-missing", f"There is no GPU {number_ranges(missing)}", [present], edit=edit)
        return
    if 0 < len(placement.gpus) < len(placement.ranks):
        yield Fault(
            "gpu-missing",
            "There are more ranks than GPUs",
            [f"{count(len(placement.ranks), 'rank')}, and {count(len(placement.gpus), 'GPU')}."],
            fix="Start one rank for each GPU. If your script trains on the CPU, choose no GPU (`gpus: []`).",
            edit=Edit("One rank for each GPU", lambda edited: edited.with_settings(index, procs=len(placement.gpus))),
            severity=Severity.WARNING,  # the script may never touch a GPU
        )
    if busy := [devices[number] for number in placement.gpus if devices[number].busy]:
        enough_free = sum(not gpu.busy for gpu in devices.values()) >= len(placement.ranks)
        yield Fault(
            "gpu-busy",
            "A chosen GPU is already in use",
            [f"GPU {gpu.index} is {describe_use(gpu)}." for gpu in busy],
            edit=automatic if host.gpus and enough_free else None,
        )
