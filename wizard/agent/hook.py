"""Loaded as `sitecustomize` into every Python of a run. In a rank, it reports to the supervisor.

It never raises, imports no framework and opens no port. RANKWIZARD_HOOK=0 turns it off.
It stands alone: nothing else of the agent can be imported here.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import sys
import time

TYPE_CHECKING = False  # importing typing would slow down every Python of the job
if TYPE_CHECKING:
    from types import ModuleType
    from typing import Any, Callable

# The module that defines each framework's call for joining the group, and that call's name.
JOIN_CALLS = {"torch.distributed.distributed_c10d": "init_process_group"}


class Reporter:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor
        self._pid = os.getpid()
        self._pipe = os.fstat(descriptor)
        self._failed = False

    def send(self, **fields: Any) -> None:
        with contextlib.suppress(Exception):
            import json

            # A forked child is not the rank, and a script may have closed and reused our descriptor.
            if os.getpid() == self._pid and os.path.samestat(self._pipe, os.fstat(self._descriptor)):
                data = json.dumps(fields).encode() + b"\n"
                while data:
                    data = data[os.write(self._descriptor, data) :]

    def send_exception(self, error: BaseException) -> None:
        self._failed = True
        with contextlib.suppress(Exception):
            import traceback

            text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
            frames = traceback.extract_tb(error.__traceback__)
            self.send(
                exception={
                    "at": time.time(),
                    "kind": type(error).__name__,
                    "message": str(error)[:2000],
                    "traceback": text[-16000:],
                    "frames": [
                        {"file": frame.filename, "line": frame.lineno or 0, "function": frame.name}
                        for frame in frames[-100:]
                        if frame.filename != __file__
                    ],
                }
            )

    def send_exit(self) -> None:
        if self._failed:
            return
        # Still set if the script replaced our excepthook, as rich and others do. A library that merely
        # shows an exception can set it too, so it counts only if it left the outermost frame.
        error = getattr(sys, "last_value", None)
        trace = getattr(error, "__traceback__", None)
        if error is not None and trace is not None and trace.tb_frame.f_back is None:
            self.send_exception(error)
        else:
            self.send(script_ended=True)


class JoinWatcher:
    """An import finder that wraps the framework's join call once the script has imported it."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._pending = dict(JOIN_CALLS)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        call = self._pending.pop(name, None)
        if call is None:
            return None
        with contextlib.suppress(Exception):
            import importlib.util

            spec: Any = importlib.util.find_spec(name)
            execute = spec.loader.exec_module

            def execute_and_wrap(module: ModuleType) -> None:
                execute(module)
                if module.__name__ == name:
                    with contextlib.suppress(Exception):
                        setattr(module, call, self._reporting(getattr(module, call)))

            spec.loader.exec_module = execute_and_wrap
            return spec
        return None

    def _reporting(self, join: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(join)
        def reporting_join(*args: Any, **kwargs: Any) -> Any:
            self._reporter.send(joining_at=time.time())
            result = join(*args, **kwargs)
            self._reporter.send(joined_at=time.time())
            return result

        return reporting_join


def _open_pipe(path: str) -> int:
    # Without O_NONBLOCK this would wait for ever if the supervisor had gone.
    descriptor = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor


def _register_rank() -> None:
    pid = str(os.getpid())
    # A rank's children inherit RANK. They find this variable taken, and share the rank's output.
    if "RANK" not in os.environ or os.environ.setdefault("RANKWIZARD_RANK_PID", pid) != pid:
        return
    stem = os.path.join(os.environ["RANKWIZARD_PIPES"], f"rank-{int(os.environ['RANK'])}")
    reporter = Reporter(_open_pipe(f"{stem}.events"))
    output = _open_pipe(f"{stem}.output")
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    reporter.send(pid=os.getpid(), started_at=time.time())

    previous_hook = sys.excepthook

    def report_and_print(kind: type[BaseException], error: BaseException, trace: Any) -> None:
        # Scripts also call the hook themselves, to print an exception that they have caught.
        if getattr(sys, "last_value", None) is error:
            reporter.send_exception(error)
        previous_hook(kind, error, trace)

    sys.excepthook = report_and_print
    atexit.register(reporter.send_exit)
    sys.meta_path.insert(0, JoinWatcher(reporter))


def _run_hidden_sitecustomize() -> None:
    """Python imports only the first `sitecustomize` on its path, so run the one that ours hides."""
    import importlib.machinery
    import importlib.util

    here = os.path.dirname(os.path.abspath(__file__))
    later = [entry for entry in sys.path if os.path.abspath(entry) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", later)
    if spec and spec.loader:
        sys.modules["sitecustomize"] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    with contextlib.suppress(Exception):
        _run_hidden_sitecustomize()
    with contextlib.suppress(Exception):
        _register_rank()
