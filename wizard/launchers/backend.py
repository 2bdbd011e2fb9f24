"""Which backend the job's ranks will talk through: NCCL between GPUs, or gloo."""

from dataclasses import dataclass

from rankwizard.facts import HostFacts, Survey
from rankwizard.job.arguments import backend_argument
from rankwizard.job.model import Job
from rankwizard.launchers.placement import place_ranks


@dataclass(frozen=True)
class Backend:
    name: str
    is_stated: bool
    """By the script or its arguments. If not, it is what a script would usually choose on these hosts."""

    @property
    def on_gpus(self) -> bool:
        return self.name == "nccl"

    @property
    def rules_out_gpus(self) -> bool:
        return self.is_stated and not self.on_gpus


def job_backend(job: Job, survey: Survey) -> Backend:
    reached = survey.reached()
    stated = {
        facts.code.backend or backend_argument(job.settings_for(job.hosts[index]).command or ())
        for index, facts in reached.items()
    }
    for name in ("nccl", "gloo"):
        if stated - {None} == {name}:
            return Backend(name, is_stated=True)
    placements = place_ranks(job, survey.hosts)
    fits = [
        len(placements[index].gpus) >= len(placements[index].ranks) and _has_cuda(facts)
        for index, facts in reached.items()
    ]
    return Backend("nccl" if fits and all(fits) else "gloo", is_stated=False)


def _has_cuda(facts: HostFacts) -> bool:
    return bool(facts.python and facts.python.cuda)
