"""Facts in, findings out: one module a topic, each with a pure `check(job, survey)`."""

from collections.abc import Callable, Iterable

from rankwizard.checks import access, gpus, names, network, paths, software
from rankwizard.facts import Survey
from rankwizard.findings import Finding, apply_ignores, worst_first
from rankwizard.job.model import Job

Check = Callable[[Job, Survey], Iterable[Finding]]

# Without these there are no addresses to launch with, so they are never skipped.
ESSENTIAL_CHECKS: tuple[Check, ...] = (access.check, network.check)
ALL_CHECKS: tuple[Check, ...] = (
    *ESSENTIAL_CHECKS,
    software.check,
    paths.check,
    network.check_port,
    gpus.check,
    names.check,
)


def run_checks(job: Job, survey: Survey, checks: Iterable[Check] = ALL_CHECKS) -> list[Finding]:
    found = [finding for check in checks for finding in check(job, survey)]
    return worst_first(apply_ignores(found, job.ignore))
