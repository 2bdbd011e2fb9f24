"""NVIDIA GPUs and their users, from nvidia-smi's CSV queries."""

from __future__ import annotations

import os
import shutil
from typing import Any

from . import commands, system

_TIMEOUT = 10
# Only fields that every driver knows, since one unknown field fails the query. Free text comes last.
_GPU_QUERY = "--query-gpu=index,uuid,memory.total,memory.used,utilization.gpu,name"
_PROCESS_QUERY = "--query-compute-apps=gpu_uuid,pid,used_gpu_memory,process_name"
_CSV = "--format=csv,noheader,nounits"


def describe() -> dict[str, Any]:
    """`problem` is set when nvidia-smi is there and could not tell, which is not the same as no GPUs."""
    program = shutil.which("nvidia-smi") or shutil.which("nvidia-smi", path="/usr/lib/wsl/lib")
    if program is None:
        return {"devices": []}
    listing = commands.run([program, _GPU_QUERY, _CSV], _TIMEOUT)
    if listing.status is None:
        return {"devices": [], "problem": f"nvidia-smi gave no answer in {_TIMEOUT} s"}
    devices = parse_devices(listing.output)
    if not devices:
        return {"devices": [], "problem": listing.output.strip()[:500] or "nvidia-smi printed nothing"}
    users = parse_users(commands.run([program, _PROCESS_QUERY, _CSV], _TIMEOUT).output)
    for device in devices:
        device["users"] = [_with_owner(user) for user in users if user["uuid"] == device["uuid"]]
    return {"devices": devices}


def parse_devices(text: str) -> list[dict[str, Any]]:
    return [
        {
            "index": int(index),
            "uuid": uuid,
            "name": name,
            "memory_total": _number(total),
            "memory_used": _number(used),
            "utilization": _number(utilization),
        }
        for index, uuid, total, used, utilization, name in _rows(text, 6)
        if index.isdigit()
    ]


def parse_users(text: str) -> list[dict[str, Any]]:
    return [
        {"uuid": uuid, "pid": int(pid), "memory": _number(memory), "program": os.path.basename(program)}
        for uuid, pid, memory, program in _rows(text, 4)
        if pid.isdigit()
    ]


def _rows(text: str, columns: int) -> list[list[str]]:
    rows = ([cell.strip() for cell in line.split(",", columns - 1)] for line in text.splitlines())
    return [row for row in rows if len(row) == columns]


def _number(cell: str) -> int | None:
    """`[N/A]` and its many relatives mean unknown, never zero."""
    return int(cell) if cell.isdigit() else None


def _with_owner(user: dict[str, Any]) -> dict[str, Any]:
    process = system.reader.process(user["pid"])
    # In a container the driver's pids are the outer machine's, so a match by number alone proves nothing.
    if process and user["program"][:15] == process.name[:15]:
        return dict(user, owner=system.owner(process))
    return user
