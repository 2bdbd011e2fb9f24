"""The supervisor's pipes: output goes to log files, and the hook's reports go to a callback."""

from __future__ import annotations

import contextlib
import json
import os
import selectors
import shutil
import tempfile
from functools import partial
from typing import Any, Callable

from . import run_folder, shell

_TAIL_BYTES = 16 * 1024


class Log:
    def __init__(self, path: str) -> None:
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        self._lost = 0
        self.size = 0
        self.tail = b""

    def write(self, data: bytes) -> None:
        """Drops what the disk will not take, and says so later: a full disk must not stop training."""
        self.tail = (self.tail + data)[-_TAIL_BYTES:]
        if self._lost:
            notice = f"\n[rankwizard: {self._lost} bytes of output could not be written here]\n"
            self._lost = self._lost if self._append(notice.encode()) == 0 else 0
        self._lost += len(data) - self._append(data)

    def _append(self, data: bytes) -> int:
        try:
            written = os.write(self._descriptor, data)
        except OSError:
            return 0
        self.size += written
        return written


class Collector:
    def __init__(self, folder: str, ranks: list[int], on_report: Callable[[int, dict[str, Any]], None]) -> None:
        self.logs = {name: Log(os.path.join(folder, f"{name}.log")) for name in run_folder.log_names(ranks)}
        self.pipes = _folder_for_pipes(folder)
        self._on_report = on_report
        self._selector = selectors.DefaultSelector()
        self._unfinished_reports = dict.fromkeys(ranks, b"")
        self._shell_chatter: bytes | None = b""
        for rank in ranks:
            self._open(f"rank-{rank}.output", self.logs[f"rank-{rank}"].write)
            self._open(f"rank-{rank}.events", partial(self._read_reports, rank))
        self._open("launcher.output", self._read_launcher)

    def open_launcher_output(self) -> int:
        return os.open(os.path.join(self.pipes, "launcher.output"), os.O_WRONLY)

    def pump(self, timeout: float) -> bool:
        """Moves what has arrived, and says whether there was anything."""
        ready = self._selector.select(timeout)
        for key, _ in ready:
            with contextlib.suppress(BlockingIOError):
                key.data(os.read(key.fd, 1 << 16))
        return bool(ready)

    def drain(self) -> None:
        # Bounded, because a process that outlives a successful job may go on printing.
        for _ in range(64):
            if not self.pump(0):
                break

    def close(self) -> None:
        self.drain()
        if self._shell_chatter:  # the shell never got as far as the job, so this is all that there is
            self.logs["launcher"].write(self._shell_chatter)
        shutil.rmtree(self.pipes, ignore_errors=True)

    def _open(self, name: str, consume: Callable[[bytes], None]) -> None:
        path = os.path.join(self.pipes, name)
        os.mkfifo(path, 0o600)
        # Opened for writing too, so that the pipe does not read as ended before its writer comes.
        self._selector.register(os.open(path, os.O_RDWR | os.O_NONBLOCK), selectors.EVENT_READ, consume)

    def _read_launcher(self, data: bytes) -> None:
        if self._shell_chatter is not None:
            chatter, started, data = (self._shell_chatter + data).partition(f"{shell.STARTED}\n".encode())
            self._shell_chatter = None if started else chatter[-_TAIL_BYTES:]
        self.logs["launcher"].write(data)

    def _read_reports(self, rank: int, data: bytes) -> None:
        *lines, self._unfinished_reports[rank] = (self._unfinished_reports[rank] + data).split(b"\n")
        for line in lines:
            with contextlib.suppress(ValueError):
                self._on_report(rank, json.loads(line))


def _folder_for_pipes(folder: str) -> str:
    """Inside the run's folder, unless its file system cannot hold pipes, as Windows shares cannot."""
    trial = os.path.join(folder, "trial.pipe")
    try:
        os.mkfifo(trial)
        os.unlink(trial)
    except OSError:
        return tempfile.mkdtemp(prefix="rankwizard-pipes-")
    return tempfile.mkdtemp(prefix="pipes-", dir=folder)
