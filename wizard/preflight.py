"""From a job to its findings and its plan. The wizard, `check` and `run` all come through here."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from rankwizard.checks import ALL_CHECKS, ESSENTIAL_CHECKS, run_checks
from rankwizard.facts import Survey
from rankwizard.findings import Finding, Severity, make_finding
from rankwizard.hosts.cluster import Cluster
from rankwizard.hosts.survey import Progress, survey_hosts
from rankwizard.job.model import Job
from rankwizard.launchers.addresses import AddressBook
from rankwizard.launchers.placement import place_ranks
from rankwizard.launchers.plan import Plan, make_plan


class Depth(Enum):
    ADDRESSES_ONLY = auto()
    QUICK = auto()
    FULL = auto()


@dataclass(frozen=True)
class Report:
    job: Job
    survey: Survey
    findings: list[Finding]
    plan: Plan | None

    @property
    def blocker(self) -> Finding | None:
        """The worst finding that stands in the way. Where there is none, there is a plan."""
        return next((finding for finding in self.findings if finding.blocks), None)

    def hosts_json(self) -> list[dict[str, Any]]:
        proven = AddressBook(self.job, self.survey).proven
        hosts = []
        for index, placement in enumerate(place_ranks(self.job, self.survey.hosts)):
            route, gpus = proven.get(index), self.survey.hosts[index].gpus
            names = {gpu.index: gpu.name for gpu in (gpus.devices if gpus else ())}
            hosts.append(
                {
                    "name": self.job.hosts[index].name,
                    "interface": route and route.interface.name,
                    "address": route and route.address,
                    "gpus": [{"index": gpu, "name": names[gpu]} for gpu in placement.gpus if gpu in names],
                    "ranks": list(placement.ranks),
                    "command": self.plan and self.plan.hosts[index].text,
                }
            )
        return hosts


async def preflight(job: Job, cluster: Cluster, depth: Depth, progress: Progress = lambda _: None) -> Report:
    survey = await survey_hosts(job, cluster, import_framework=depth is Depth.FULL, progress=progress)
    return judge(job, survey, depth)


def judge(job: Job, survey: Survey, depth: Depth = Depth.FULL) -> Report:
    findings = run_checks(job, survey, ESSENTIAL_CHECKS if depth is Depth.ADDRESSES_ONLY else ALL_CHECKS)
    plan = make_plan(job, survey)
    if plan is None and not any(finding.blocks for finding in findings):
        no_plan = make_finding(
            "not-checked",
            "Could not work out a command for every host",
            evidence=["A launch needs a connection, an address and a Python for each host, and a port."],
            fix="Mend the other findings, even those listed under `ignore`, and check again.",
            severity=Severity.ERROR,
        )
        findings.insert(0, no_plan)
    return Report(job, survey, findings, plan)
