"""PyTorch's own launcher, with static rendezvous: it looks up no name, and ranks follow the hosts' order."""

import re

from rankwizard.launchers.base import Launcher, LauncherReport, Seat


class Torchrun(Launcher):
    name = "torchrun"
    framework = "torch"
    framework_title = "PyTorch"
    install_hint = "-m pip install torch"
    oldest_tested = "1.10"

    def argv(self, seat: Seat) -> list[str]:
        is_module = seat.command[0] == "-m"
        return [
            # As a module, because the `torchrun` on the PATH may belong to another Python.
            *(seat.python, "-m", "torch.distributed.run"),
            # With underscores, which every version accepts.
            f"--nnodes={seat.nodes}",
            f"--node_rank={seat.node_rank}",
            f"--nproc_per_node={len(seat.ranks)}",
            f"--master_addr={seat.master_address}",
            f"--master_port={seat.master_port}",
            *(["-m"] if is_module else []),
            # Without this, torchrun rejects a script's `--log` or `--n` as ambiguous with its own options.
            "--",
            *seat.command[is_module:],
        ]

    def read_output(self, text: str) -> LauncherReport:
        summary = re.findall(r"\(local_rank: (\d+)\)\s+exitcode\s*: (-?\d+)", text)
        first = re.findall(r"failed \(exitcode: (-?\d+)\) local_rank: (\d+)", text)
        signal = re.search(r"SignalException: Process \d+ got signal: (\d+)", text)
        return LauncherReport(
            exit_codes={int(rank): int(code) for rank, code in [*summary, *(pair[::-1] for pair in first)]},
            closed_pids=frozenset(map(int, re.findall(r"Sending process (\d+) closing signal", text))),
            received_signal=int(signal[1]) if signal else None,
        )
