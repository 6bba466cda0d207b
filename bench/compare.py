"""How often `stepscope compare` cries wolf, and how often it finds a 10% slowdown, on real runs.

The two-rank reference job is recorded again and again, in turn as it is and with a sleep of a
tenth of its step. Comparisons are then drawn from those runs. They share runs, so the rates are
rougher than their number suggests.
"""

from __future__ import annotations

import argparse
import json
import random
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from bench.process import ROOT, STEPSCOPE

SLOWDOWN = 0.10
TRIALS = 300
CALIBRATION_RUNS = 2


def record_report(report: Path, sleep_ms: float) -> None:
    """With no loader workers, the time that a batch sleeps is added to every step."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    job = [str(ROOT / "workloads" / "train.py"), "--workers=0", f"--load-ms={sleep_ms:.3f}"]
    with tempfile.TemporaryDirectory() as scratch:
        run = Path(scratch) / "run"
        command = [str(STEPSCOPE), "record", "-o", str(run), "--stop", "--", *launcher, *job]
        subprocess.run(command, check=True, capture_output=True)
        report.write_text((run / "report.json").read_text())


def step_ms(report: Path) -> float:
    return float(json.loads(report.read_text())["step_median_us"]) / 1000


def record_pairs(folder: Path, pairs: int) -> None:
    """The sleep follows the runs so far, so that it stays a tenth of the typical step."""
    for _ in range(pairs):
        index = len(list(folder.glob("same-*.json")))
        record_report(folder / f"same-{index:03}.json", 0)
        if index + 1 >= CALIBRATION_RUNS:
            typical_ms = statistics.median(map(step_ms, folder.glob("same-*.json")))
            record_report(folder / f"slow-{index:03}.json", SLOWDOWN * typical_ms)


def verdict(base: list[Path], new: list[Path]) -> str:
    command = [STEPSCOPE, "compare", "--format=json", "--base", *base, "--new", *new]
    result = subprocess.run([str(word) for word in command], capture_output=True, check=False)
    return str(json.loads(result.stdout)["verdict"])


def print_rates(same: list[Path], slow: list[Path], runs: int) -> None:
    draw = random.Random(runs)
    unchanged: Counter[str] = Counter()
    slowed: Counter[str] = Counter()
    for _ in range(TRIALS):
        both = draw.sample(same, 2 * runs)
        unchanged[verdict(both[:runs], both[runs:])] += 1
        slowed[verdict(both[:runs], draw.sample(slow, runs))] += 1
    missed = slowed["no_change"] + slowed["improvement"]
    counts = (unchanged["regression"], unchanged["inconclusive"])
    counts_slowed = (slowed["regression"], slowed["inconclusive"], missed)
    print(f"{runs:>11}" + "".join(f"{count / TRIALS:>14.1%}" for count in counts + counts_slowed))


def print_report(folder: Path) -> None:
    same, slow = (sorted(folder.glob(f"{kind}-*.json")) for kind in ("same", "slow"))
    for label, reports in (("unchanged", same), ("slowed", slow)):
        times = [step_ms(report) for report in reports]
        noise = statistics.stdev(times) / statistics.mean(times)
        print(
            f"{label}: {len(times)} runs of 20 steps, median {statistics.median(times):.1f} ms, "
            f"from {min(times):.1f} to {max(times):.1f}; noise between runs {noise:.1%}"
        )
    print(f"\n{'':11}{'unchanged':>14}{'':14}{'10% slower':>14}")
    columns = ("false alarm", "inconclusive", "detected", "inconclusive", "missed")
    print("runs a side" + "".join(f"{column:>14}" for column in columns))
    for runs in (1, 3, 5):
        if 2 * runs <= len(same) and runs <= len(slow):
            print_rates(same, slow, runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=16, help="how many pairs of runs to record")
    parser.add_argument("--keep", type=Path, help="keep the reports here, and add to those it has")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        record_pairs(folder, arguments.pairs)
        if len(list(folder.glob("slow-*.json"))) < 2:
            sys.exit("There are too few runs. Record at least three pairs.")
        print_report(folder)


if __name__ == "__main__":
    main()
