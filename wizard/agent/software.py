"""The Python, the packages and the files, as the job will see them."""

from __future__ import annotations

import glob
import itertools
import os
from typing import Any

from . import environment, pythons

# No other variable leaves the host: the rest may hold secrets.
_REPORTED_VARIABLES = ("CUDA_VISIBLE_DEVICES", "GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME")


def describe(
    login: bool,
    setup: str,
    prelude: str,
    workdir: str | None,
    python: str | None,
    packages: dict[str, list[str]],
    framework: str,
    import_framework: bool,
    script: str | None,
    module: str | None,
    needs: list[str],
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
    report["workdir"] = _describe_path(folder, os.X_OK)
    report["variables"] = {name: where.variables[name] for name in _REPORTED_VARIABLES if name in where.variables}
    report["needs"] = [_describe_path(os.path.join(folder, os.path.expanduser(path))) for path in needs]
    if script:
        report["script"] = _describe_path(os.path.join(folder, os.path.expanduser(script)))
        if report["script"]["kind"] == "missing":
            report["script_found_in"] = _folders_holding(script)

    candidates = [pythons.which(python, where)] if python else pythons.on_path(where)
    imported = framework if import_framework else None
    for path in filter(None, candidates):
        found = pythons.probe(path, packages, where, imported, module)
        if framework in found.get("packages", {}):
            return dict(report, python=found)
        # `python` may be a leftover Python 2 beside a good `python3`.
        if not report.get("python", {}).get("version", "").startswith("3"):
            report["python"] = found
    return report


def _describe_path(path: str, access: int = os.R_OK) -> dict[str, str]:
    try:
        os.stat(path)
    except PermissionError:
        kind = "forbidden"
    except OSError:
        kind = "missing"
    else:
        kind = "forbidden" if not os.access(path, access) else "folder" if os.path.isdir(path) else "file"
    return {"path": os.path.normpath(path), "kind": kind}


def _folders_holding(script: str) -> list[str]:
    """Folders near home in which the script's relative path exists."""
    if script.startswith(("/", "~")):
        return []
    home = os.path.expanduser("~")
    folders = (glob.iglob(os.path.join(glob.escape(home), pattern)) for pattern in ("", "*/", "*/*/"))
    nearby = itertools.islice(itertools.chain(*folders), 2000)
    found = [folder for folder in nearby if os.path.isfile(os.path.join(folder, script))]
    return sorted(os.path.normpath(os.path.join("~", os.path.relpath(folder, home))) for folder in found)[:5]
