"""Stand-ins for what a test machine lacks."""


def nvidia_smi(gpus, processes=()):
    """A script that answers the agent's two queries. `gpus` are (name, MiB, MiB used); `processes` (GPU, pid, path)."""
    gpu_rows = [
        f"{at}, GPU-{at}, {total}, {used}, {min(used // 200, 99)}, {name}"
        for at, (name, total, used) in enumerate(gpus)
    ]
    process_rows = [f"GPU-{gpu}, {pid}, {gpus[gpu][2]}, {path}" for gpu, pid, path in processes]
    gpu_text, process_text = "\n".join(gpu_rows), "\n".join(process_rows)
    cases = f"--query-gpu=*) echo '{gpu_text}';;\n--query-compute-apps=*) echo '{process_text}';;"
    return f"#!/bin/sh\ncase $1 in\n{cases}\nesac\n"
