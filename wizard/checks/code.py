"""Can the script be started on every host, and is it the same script everywhere?"""

from collections.abc import Iterator
from pathlib import PurePosixPath

from rankwizard.checks.grouping import Fault, by_value, check_each_host, odd_ones
from rankwizard.checks.software import other_pythons
from rankwizard.facts import HostFacts, Sureness, Survey
from rankwizard.findings import COPY_PROJECT, Finding, Severity, make_finding
from rankwizard.job.model import Job
from rankwizard.launchers import launcher_named
from rankwizard.shellwords import quote_word
from rankwizard.text import join_words, last_lines

_MOST_FILES_SHOWN = 5


def check(job: Job, survey: Survey) -> Iterator[Finding]:
    hosts = {index: facts for index, facts in survey.reached().items() if facts.code.files or facts.code.missing}
    own_modules = {module for facts in hosts.values() for module in facts.code.files}
    own_modules |= {module.partition(".")[0] for module in own_modules}
    missing_by_host = [{each.name for each in facts.code.missing} for facts in hosts.values()]
    missing_everywhere = set.intersection(*missing_by_host) if hosts else set()

    def check_host(job: Job, index: int, facts: HostFacts) -> Iterator[Fault]:
        yield from _check_reading(facts)
        yield from _check_imports(job, facts, own_modules, missing_everywhere)

    yield from check_each_host(job, survey, check_host)
    yield from _compare(job, hosts)


def _check_reading(facts: HostFacts) -> Iterator[Fault]:
    code = facts.code
    if code.problem:
        yield Fault("not-checked", "The script's imports could not be read", last_lines(code.problem, 2))
    if code.cut_short:
        yield Fault("not-checked", "Not all of the project was read", [f"we stopped at {len(code.files)} files."])
    if code.syntax_error and facts.python:
        evidence = [f"{code.syntax_error} (Python {facts.python.version})."]
        fix = "Mend that line. If it is right for a newer Python, use a newer Python."
        yield Fault("rank-exception", "The script has a syntax error", evidence, fix)


def _check_imports(job: Job, facts: HostFacts, own_modules: set[str], everywhere: set[str]) -> Iterator[Fault]:
    groups: dict[tuple[bool, Severity], list[tuple[str, str]]] = {}
    for each in facts.code.missing:
        is_file_elsewhere = each.name in own_modules and each.name not in everywhere
        if each.sureness is Sureness.ALWAYS and not facts.code.changes_imports:
            severity = Severity.ERROR
        elif is_file_elsewhere or (each.sureness is not Sureness.GUARDED and each.name not in everywhere):
            severity = Severity.WARNING
        elif each.sureness is not Sureness.GUARDED:
            severity = Severity.INFO
        else:
            continue
        is_own = is_file_elsewhere or ("." in each.name and each.name.partition(".")[0] in own_modules)
        groups.setdefault((is_own, severity), []).append((each.name, each.place))
    for (is_own, severity), members in groups.items():
        assert facts.python
        names, python = [name for name, _ in members], facts.shorten(facts.python.path)
        subject = f"The module {names[0]} is" if len(names) == 1 else f"The modules {join_words(names)} are"
        evidence = [f"{place} imports {name}, which {python} does not find." for name, place in members[:6]]
        if severity is Severity.INFO:
            doubt = "the script changes where Python looks" if facts.code.changes_imports else "that line may never run"
            fix = "If the script works on one host, there is nothing to do."
            yield Fault("not-checked", f"{subject} perhaps missing", [*evidence, f"{doubt}, so we cannot tell."], fix)
        elif is_own:
            fix = "It is part of your project. Copy the project to that host."
            yield Fault("module-missing", f"{subject} missing", evidence, fix, severity=severity, copying_helps=True)
        else:
            fix = (
                "If it is a file of yours, copy it there, and check the job's folder. "
                f"If it is a package, install it with:\n  {quote_word(python)} -m pip install PACKAGE"
            )
            evidence += other_pythons(facts, launcher_named(job.launcher))
            yield Fault("module-missing", f"{subject} missing", evidence, fix, severity=severity)


def _compare(job: Job, hosts: dict[int, HostFacts]) -> Iterator[Finding]:
    """Hosts that were given different scripts are meant to differ."""
    launcher = launcher_named(job.launcher)

    def script_of(index: int) -> tuple[str, str | None]:
        script, module = launcher.entry_point(job.settings_for(job.hosts[index]).command or ())
        return PurePosixPath(script or "").name, module

    copies: dict[tuple[object, str], dict[int, str]] = {}
    for index, facts in hosts.items():
        for module, file in facts.code.files.items():
            copies.setdefault((script_of(index), module), {})[index] = file.digest
    at_fault: set[int] = set()
    names, evidence = [], []
    for (_, module), digests in copies.items():
        if odd := odd_ones(digests):
            at_fault.update(odd)
            path = PurePosixPath(hosts[odd[0]].code.files[module].path)
            names.append("/".join(path.parts[-module.count(".") - 1 - (path.name == "__init__.py") :]))
            if len(names) <= _MOST_FILES_SHOWN:
                evidence += by_value(job, {i: f"{names[-1]} has the checksum {d[:8]}." for i, d in digests.items()})
    if at_fault:
        odd_names = job.names(sorted(at_fault))
        yield make_finding(
            "code-mismatch",
            f"{join_words(names, most=3)} {'differs' if len(names) == 1 else 'differ'} on {join_words(odd_names)}",
            hosts=odd_names,
            evidence=evidence,
            remedy=COPY_PROJECT,
        )
