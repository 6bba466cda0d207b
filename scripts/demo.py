"""Records a job that waits for its loader, prints the advice, applies it, and measures the gain.

Then `stepscope tune` does the same by itself.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workloads.faults import FAULT_BY_RULE, train_command

ROOT = Path(__file__).resolve().parent.parent
STEPSCOPE = ROOT / "build" / "bin" / "stepscope"
FAULT = FAULT_BY_RULE["dataloader-workers"]
STEPS = 30  # a few more than `record` skips and records


class DemoError(Exception):
    pass


@dataclass(frozen=True)
class Run:
    workers: int
    recording: Path
    report: dict[str, Any]

    @property
    def step_ms(self) -> float:
        return float(self.report["step_median_us"]) / 1e3


def count_gpus() -> int:
    """Asks a child, so that this process holds no CUDA state while the job runs."""
    if not any(Path(device).exists() for device in ("/dev/nvidiactl", "/dev/dxg")):
        return 0
    code = "import torch; print(torch.cuda.device_count())"
    return int(subprocess.check_output([sys.executable, "-c", code]))


def shown(*words: str | Path) -> str:
    """The command as one would type it in the checkout."""
    return shlex.join(str(word).replace(f"{ROOT}{os.sep}", "") for word in words)


def job_command(workers: int, gpus: int) -> list[str]:
    flags = [*FAULT.setting.split(), "--workers", str(workers), "--steps", str(STEPS)]
    flags += ["--device", "cuda" if gpus else "cpu"]
    return train_command(flags, ranks=1 if gpus == 1 else 2)


def record(workers: int, gpus: int, recording: Path) -> Run:
    job = job_command(workers, gpus)
    command = [str(STEPSCOPE), "record", "-o", str(recording), "--", *job]
    print(f"$ {shown(*command)}\n", flush=True)
    # `record` prints the report too, but among the launcher's messages.
    log = recording.with_suffix(".log")
    with log.open("w") as output:
        code = subprocess.run(command, stdout=output, stderr=output, check=False).returncode
    if code != 0:
        raise DemoError(f"the job ended with code {code}. Its output:\n{log.read_text()}")
    analyze = [str(STEPSCOPE), "analyze", str(recording)]
    subprocess.run(analyze, check=True)
    report = json.loads(subprocess.check_output([*analyze, "--format", "json"]))
    return Run(workers, recording, report)


def advised_workers(run: Run) -> tuple[int, dict[str, Any] | None]:
    """The number in the report's fix, and its prediction."""
    for finding in run.report["findings"]:
        number = re.search(r"num_workers=(\d+)", finding["fix"])
        if finding["rule"] == FAULT.rule and number:
            return int(number[1]), finding["prediction"]
    raise DemoError("the report above advises no number of workers. Is the machine very busy?")


def print_outcome(before: Run, after: Run, prediction: dict[str, Any] | None) -> None:
    print("\n== Median step time\n")
    print(f"  measured   num_workers={before.workers:<3} {before.step_ms:7.1f} ms")
    if prediction:
        step, low, high = (prediction[key] / 1e3 for key in ("step_us", "low_us", "high_us"))
        print(f"  predicted  num_workers={after.workers:<3} {step:7.1f} ms  ({low:.1f}-{high:.1f})")
    speed = f"{before.step_ms / after.step_ms:.2f} times as fast"
    print(f"  measured   num_workers={after.workers:<3} {after.step_ms:7.1f} ms  ({speed})")


def tune(gpus: int, folder: Path) -> None:
    command = [str(STEPSCOPE), "tune", "-o", str(folder), "--steps", "20", "--budget", "3m"]
    command += ["--", *job_command(0, gpus)]
    print(f"$ {shown(*command)}\n", flush=True)
    subprocess.run(command, check=True)


def demonstrate(gpus: int, folder: Path, with_tune: bool) -> None:
    ranks = ("Two ranks on CPUs (gloo)", "One rank on the GPU", "Two ranks on GPUs (NCCL)")
    print(f"== {ranks[min(gpus, 2)]}, with a slow loader and no workers\n")
    before = record(0, gpus, folder / "before")
    workers, prediction = advised_workers(before)
    print(f"\n== The same job with the advice applied: num_workers={workers}\n")
    after = record(workers, gpus, folder / "after")
    print_outcome(before, after, prediction)
    if with_tune:
        print("\n== The slow job again: tune tries the advice by itself, with no edit\n")
        tune(gpus, folder / "tuned")
    print(f"\nThe recordings are in {shown(folder)}. To profile your own job:")
    print(f"  {shown(STEPSCOPE)} record -- torchrun --nproc-per-node 2 train.py")


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev demo", description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="use CPUs even where there are GPUs")
    parser.add_argument("--no-tune", action="store_true", help="leave out the last, longest part")
    parser.add_argument(
        "-o",
        dest="parent",
        type=Path,
        default=ROOT / "build",
        metavar="DIR",
        help="make the recordings' folder in DIR (build/)",
    )
    arguments = parser.parse_args()
    try:
        arguments.parent.mkdir(parents=True, exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="demo-", dir=arguments.parent))
        demonstrate(0 if arguments.cpu else count_gpus(), folder, not arguments.no_tune)
    except (DemoError, OSError, subprocess.CalledProcessError) as error:
        print(f"demo: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
