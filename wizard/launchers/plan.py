"""The plan: exactly what runs on each host."""

import hashlib
from dataclasses import dataclass
from functools import cache

from rankwizard.assets import read_asset
from rankwizard.facts import Survey
from rankwizard.job.model import TEST_JOB, Job
from rankwizard.launchers import launcher_named
from rankwizard.launchers.addresses import GLOO_VARIABLE, NCCL_VARIABLE, AddressBook, Route, own_variables
from rankwizard.launchers.base import Seat
from rankwizard.launchers.placement import VISIBLE_GPUS, Placement, place_ranks
from rankwizard.launchers.stale import inherited_variables
from rankwizard.shellwords import change_folder, exports, quote_words


@dataclass(frozen=True)
class HostPlan:
    route: Route
    placement: Placement
    shell_mode: str
    setup: str
    prelude: str
    """Enters the folder and sets the variables."""
    variables: dict[str, str]
    """Those in the prelude that are our own choice."""
    unset: list[str]
    launch: str
    files: dict[str, str]
    """To be put on the host first, by path."""

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [self.setup, self.prelude, self.launch]))


@dataclass(frozen=True)
class Plan:
    job: Job
    hosts: tuple[HostPlan, ...]
    port: int

    @property
    def world_size(self) -> int:
        return sum(len(host.placement.ranks) for host in self.hosts)


def make_plan(job: Job, survey: Survey) -> Plan | None:
    """None while a host or an address is missing."""
    book = AddressBook(job, survey)
    routes = [route for route in map(book.choice, range(len(job.hosts))) if route]
    if len(routes) < len(job.hosts) or survey.port is None:
        return None
    placements = place_ranks(job, survey.hosts)
    hosts = []
    for index, (host, facts) in enumerate(zip(job.hosts, survey.hosts, strict=True)):
        if facts.software is None:
            return None
        settings = job.settings_for(host)
        command, files = _with_built_in_script(settings.command or ())
        found = facts.software.python
        seat = Seat(
            python=facts.shorten(found.path) if found else settings.python or "python3",
            command=command,
            node_rank=index,
            nodes=len(job.hosts),
            ranks=placements[index].ranks,
            world_size=placements[-1].ranks[-1] + 1,
            address=routes[index].address,
            master_address=routes[0].address,
            master_port=survey.port.number,
        )
        variables = _our_variables(job, survey, index, routes[index], placements[index])
        stale = inherited_variables(settings, facts)
        unset = [f"unset {' '.join(stale)}"] if stale else []
        enter_folder = [f"{change_folder(settings.workdir)} || exit"] if settings.workdir else []
        hosts.append(
            HostPlan(
                route=routes[index],
                placement=placements[index],
                shell_mode=facts.software.shell_mode,
                setup=settings.setup or "",
                prelude="\n".join(enter_folder + exports({**settings.env, **variables}) + unset),
                variables=variables,
                unset=stale,
                launch=quote_words(launcher_named(job.launcher).argv(seat)),
                files=files,
            )
        )
    return Plan(job, tuple(hosts), survey.port.number)


def _our_variables(job: Job, survey: Survey, index: int, route: Route, placement: Placement) -> dict[str, str]:
    host = job.hosts[index]
    # Naming the interface keeps gloo from using what the host name resolves to. NCCL's `=` means "exactly".
    variables = {GLOO_VARIABLE: route.interface.name, NCCL_VARIABLE: f"={route.interface.name}"}
    for name in own_variables(job, survey, index):
        del variables[name]
    in_job = job.settings_for(host).env
    if host.gpus is not None or (placement.gpus and VISIBLE_GPUS not in in_job):
        variables[VISIBLE_GPUS] = ",".join(map(str, placement.gpus))
    if placement.gpus and "CUDA_DEVICE_ORDER" not in in_job:
        variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"  # makes CUDA count GPUs as nvidia-smi does
    return variables


def _with_built_in_script(command: tuple[str, ...]) -> tuple[tuple[str, ...], dict[str, str]]:
    if command[0] != TEST_JOB:
        return command, {}
    path, source = _test_job()
    return (path, *command[1:]), {path: source}


@cache
def _test_job() -> tuple[str, str]:
    source = read_asset("examples/test_job.py")
    # Named by its content, so that two versions of rankwizard never replace each other's copy.
    return f"~/.rankwizard/test_job_{hashlib.sha256(source.encode()).hexdigest()[:6]}.py", source
