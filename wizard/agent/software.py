"""The Python, the packages and the files, as the job will see them."""

from __future__ import annotations

import glob
import itertools
import os
from typing import Any

from . import environment, health, paths, pythons, trial

# No other variable's value leaves the host: the rest may hold secrets.
_REPORTED_VARIABLES = (
    "CUDA_VISIBLE_DEVICES",
    "GLOO_SOCKET_IFNAME",
    "NCCL_SOCKET_IFNAME",
    "NCCL_IB_DISABLE",
    "NCCL_IB_HCA",
    "NCCL_NET",
    "no_proxy",
    "NO_PROXY",
)


def describe(
    sources: dict[str, str],
    login: bool,
    setup: str,
    prelude: str,
    workdir: str | None,
    python: str | None,
    packages: dict[str, list[str]],
    framework: str,
    trial_name: str | None,
    script: str | None,
    module: str | None,
    needs: list[str],
    arguments: list[str],
) -> dict[str, Any]:
    where = environment.enter(login, setup, prelude)
    report: dict[str, Any] = {
        "shell_mode": where.mode,
        "reached": where.reached,
        "setup_status": where.setup_status,
        "setup_output": where.output,
    }
    if not where.reached:
        return report
    folder = os.path.join(os.path.expanduser("~"), os.path.expanduser(workdir)) if workdir else where.folder

    def full(path: str) -> str:
        return os.path.join(folder, os.path.expanduser(path))

    found = _job_python(python, packages, framework, where)
    has_framework = bool(found and framework in found.get("packages", {}))
    if found and has_framework and trial_name:
        trial.start(sources, trial_name, found["path"], where)
        report["in_trial"] = True
    report.update(
        python=found,
        workdir=paths.describe(folder, os.X_OK),
        space=health.space(folder),
        variables={name: where.variables[name] for name in _REPORTED_VARIABLES if name in where.variables},
        variable_names=sorted(name for name, value in where.variables.items() if value),
        open_files=where.limits["RLIMIT_NOFILE"],
        locked_memory=where.limits["RLIMIT_MEMLOCK"],
        cuda_compat="compat" in where.variables.get("LD_LIBRARY_PATH", "")
        or bool(glob.glob("/usr/local/cuda*/compat")),
        needs={path: paths.with_fingerprint(full(path), folders_too=True) for path in needs},
        arguments={path: paths.with_fingerprint(full(path), folders_too=False) for path in arguments},
    )
    if script:
        report["script"] = paths.describe(full(script))
        if report["script"]["kind"] == "missing":
            report["script_found_in"] = _folders_holding(script)
    is_there = report["script"]["kind"] in ("file", "folder") if script else report["workdir"]["kind"] == "folder"
    if found and has_framework and (script or module) and is_there:
        report["code"] = pythons.read_script(sources, found["path"], where, script and full(script), module)
    return report


def _job_python(
    chosen: str | None, packages: dict[str, list[str]], framework: str, where: environment.Environment
) -> dict[str, Any] | None:
    best: dict[str, Any] | None = None
    for path in filter(None, [pythons.which(chosen, where)] if chosen else pythons.on_path(where)):
        found = pythons.probe(path, packages, where)
        if framework in found.get("packages", {}):
            return found
        # `python` may be a leftover Python 2 beside a good `python3`.
        if not (best and best.get("version", "").startswith("3")):
            best = found
    return best


def _folders_holding(script: str) -> list[str]:
    """Folders near home in which the script's relative path exists."""
    if script.startswith(("/", "~")):
        return []
    home = os.path.expanduser("~")
    folders = (glob.iglob(os.path.join(glob.escape(home), pattern)) for pattern in ("", "*/", "*/*/"))
    nearby = itertools.islice(itertools.chain(*folders), 2000)
    found = [folder for folder in nearby if os.path.isfile(os.path.join(folder, script))]
    return sorted(os.path.normpath(os.path.join("~", os.path.relpath(folder, home))) for folder in found)[:5]
