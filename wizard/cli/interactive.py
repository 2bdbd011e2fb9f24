"""Opens the TUI. Textual is imported only here, and only when it is needed."""

import argparse
from pathlib import Path

from rankwizard.cli.output import note
from rankwizard.cli.terminal import has_screen, ssh_config
from rankwizard.errors import InputError
from rankwizard.hosts.trial import chosen_deadline
from rankwizard.job.load import load_job
from rankwizard.job.model import Job
from rankwizard.runs.store import RunStore, StoredRun
from rankwizard.ssh.config import SshConfig
from rankwizard.workbench import Workbench


async def wizard(arguments: argparse.Namespace) -> int:
    job = load_job(arguments.job) if arguments.job else Job()
    if not has_screen():
        raise InputError(
            "The wizard needs a terminal. Without one, use `rankwizard check JOB` or `rankwizard run JOB`."
        )
    config = ssh_config(arguments.ssh_config)
    return await open_wizard(Workbench(config, RunStore(), Path.cwd(), job=job, job_file=arguments.job))


async def open_monitor(run: StoredRun, config: SshConfig) -> int:
    return await open_wizard(Workbench(config, RunStore(), Path.cwd(), attached=run))


async def open_wizard(workbench: Workbench) -> int:
    from rankwizard.screens.app import WizardApp

    chosen_deadline()  # a bad value is refused now, and not in the middle of the wizard
    app = WizardApp(workbench)
    try:
        await app.run_async()
    finally:
        await workbench.close()
    for line in workbench.parting_words():
        note(line)
    return app.return_code or int(workbench.watch is not None and workbench.watch.failed)
