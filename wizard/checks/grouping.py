"""One cause gives one finding, however many hosts have it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from rankwizard.facts import HostFacts, Survey
from rankwizard.findings import Finding, Remedy, Severity, make_finding
from rankwizard.job.model import Job
from rankwizard.text import join_words


@dataclass(frozen=True)
class Edit:
    """A change to one host's part of the job."""

    label: str
    apply: Callable[[Job], Job]


@dataclass(frozen=True)
class Fault:
    """What is wrong on one host. `problem` is a title that " on HOST" can follow."""

    code: str
    problem: str
    evidence: list[str] = field(default_factory=list)
    fix: str | None = None
    edit: Edit | None = None
    severity: Severity | None = None


HostCheck = Callable[[Job, int, HostFacts], Iterator[Fault]]


def check_each_host(job: Job, survey: Survey, check_host: HostCheck) -> Iterator[Finding]:
    groups: dict[tuple[str, str], list[tuple[str, Fault]]] = {}
    for index, (host, facts) in enumerate(zip(job.hosts, survey.hosts, strict=True)):
        if not facts.problem:
            for fault in check_host(job, index, facts):
                groups.setdefault((fault.code, fault.problem), []).append((host.name, fault))
    for (code, problem), members in groups.items():
        names = list(dict.fromkeys(name for name, _ in members))
        hosts_by_evidence: dict[tuple[str, ...], list[str]] = {}
        for name, fault in members:
            hosts_by_evidence.setdefault(tuple(fault.evidence), []).append(name)
        fixes = (fault.fix for _, fault in members if fault.fix)
        yield make_finding(
            code,
            f"{problem} on {join_words(names)}",
            hosts=names,
            evidence=[f"{join_words(who)}: {line}" for lines, who in hosts_by_evidence.items() for line in lines],
            fix="\n".join(dict.fromkeys(fixes)),
            severity=members[0][1].severity,
            remedy=_combine(job, [(name, fault.edit) for name, fault in members if fault.edit]),
        )


def _combine(job: Job, edits: list[tuple[str, Edit]]) -> Remedy | None:
    hosts_by_label: dict[str, list[str]] = {}
    for name, edit in edits:
        job = edit.apply(job)
        hosts_by_label.setdefault(edit.label, []).append(name)
    label = "; ".join(f"{label} on {join_words(names)}" for label, names in hosts_by_label.items())
    return Remedy(label, job) if edits else None
