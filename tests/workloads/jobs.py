"""Starts the two reference jobs as their users do, on CPUs."""

import os
import re
import subprocess
from dataclasses import dataclass

import numpy as np

from tests.support.command import BUILD, ROOT, TIMEOUT_S, TORCHRUN
from workloads.faults import train_command

JOBS = ["python", "libtorch"]
ON_LOOPBACK = {**os.environ, "GLOO_SOCKET_IFNAME": "lo"}


def job_command(job, flags, ranks):
    """One rank means a lone process, with no launcher."""
    flags = ["--device", "cpu", *flags.split()]
    if job == "python":
        return train_command(flags, ranks, "torchrun" if ranks > 1 else "python")
    program = [str(BUILD / "bin" / "stepscope-workload"), *flags]
    launcher = [*TORCHRUN, f"--nproc-per-node={ranks}", "--no-python"] if ranks > 1 else []
    return [*launcher, *program]


def run(command):
    return subprocess.run(
        command, cwd=ROOT, env=ON_LOOPBACK, capture_output=True, text=True, timeout=TIMEOUT_S
    )


@dataclass
class Trained:
    losses: list
    final_loss: float
    samples_per_s: float
    step_ms: float
    weights: list  # by rank


def train(job, flags, ranks, folder):
    result = run([*job_command(job, flags, ranks), "--save-weights", str(folder)])
    assert result.returncode == 0, result.stderr
    [summary] = re.findall(r"(\S+) samples/s, (\S+) ms a step, final loss (\S+)", result.stdout)
    return Trained(
        losses=[float(loss) for loss in re.findall(r"step \d+: loss (\S+)", result.stdout)],
        samples_per_s=float(summary[0]),
        step_ms=float(summary[1]),
        final_loss=float(summary[2]),
        weights=[np.fromfile(folder / f"rank{rank}.f32", np.float32) for rank in range(ranks)],
    )
