"""Gathers every fact that the checks and the plan need for one job."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace

from rankwizard.facts import HostFacts, Port, Software, Survey
from rankwizard.hosts.cluster import Cluster
from rankwizard.hosts.link import AgentError
from rankwizard.hosts.network_test import run_network_test
from rankwizard.hosts.session import HostSession
from rankwizard.job.model import Host, Job
from rankwizard.launchers import FRAMEWORK_PACKAGES, launcher_named
from rankwizard.shellwords import change_folder, exports
from rankwizard.text import join_words

Progress = Callable[[str], None]


async def survey_hosts(job: Job, cluster: Cluster, *, import_framework: bool, progress: Progress) -> Survey:
    sessions = [cluster.session(host) for host in job.hosts]
    unanswered = [host.name for host in job.hosts]

    async def ask(host: Host, session: HostSession) -> HostFacts:
        facts = await _host_facts(job, host, session, import_framework)
        unanswered.remove(host.name)
        if unanswered:
            progress(f"Looking at {join_words(unanswered)}")
        return facts

    progress(f"Looking at {join_words(unanswered)}")
    survey = Survey(tuple(await asyncio.gather(*map(ask, job.hosts, sessions))))
    progress("Testing the network between the hosts")
    dials = await run_network_test(job, survey, sessions)
    port = None
    with contextlib.suppress(AgentError):
        port = await sessions[0].call(Port, "port", port=job.port)
    # A host may have gone away since it answered.
    hosts = (
        replace(facts, problem=session.facts.problem) for facts, session in zip(survey.hosts, sessions, strict=True)
    )
    return Survey(tuple(hosts), dials, port)


async def _host_facts(job: Job, host: Host, session: HostSession, import_framework: bool) -> HostFacts:
    if not await session.connect(job.settings_for(host).python):
        return HostFacts(problem=session.facts.problem)
    hardware = asyncio.create_task(session.learn_hardware())
    try:
        software = await _software(job, host, session, import_framework)
    except AgentError as error:
        await hardware
        return replace(session.facts, gaps={**session.facts.gaps, "software": str(error)})
    await hardware
    # The search takes a while, so it is made only when the fix would name another Python.
    if software.python is None or launcher_named(job.launcher).framework not in software.python.packages:
        await session.learn_pythons()
    return replace(session.facts, software=software)


async def _software(job: Job, host: Host, session: HostSession, import_framework: bool) -> Software:
    settings = job.settings_for(host)
    launcher = launcher_named(job.launcher)
    script, module = launcher.entry_point(settings.command or ())
    # A missing folder is reported with the rest, so here it does not end the shell.
    enter_folder = [f"{change_folder(settings.workdir)} 2>/dev/null"] if settings.workdir else []
    return await session.call(
        Software,
        "software",
        300,
        login=session.logs_in,
        setup=settings.setup or "",
        prelude="\n".join(enter_folder + exports(settings.env)),
        workdir=settings.workdir,
        python=settings.python,
        packages=FRAMEWORK_PACKAGES,
        framework=launcher.framework,
        import_framework=import_framework,
        script=script,
        module=module,
        needs=list(job.needs),
    )
