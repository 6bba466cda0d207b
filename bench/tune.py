"""How much of the gain of fixing several faults by hand `stepscope tune` recovers.

The job is two real ranks on CPUs. Its speed is what it prints itself, in runs with no collector.
"""

from __future__ import annotations

import json
import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from bench.process import STEPSCOPE
from workloads.faults import FAULT_BY_RULE, train_command

FAULTS = [FAULT_BY_RULE[rule] for rule in ("dataloader-workers", "gc-pauses", "debug-mode")]
TARGET = 0.9
ROUNDS = 9


def job(flags: list[str]) -> list[str]:
    return train_command([*flags, "--device", "cpu"])


FAULTY = job([flag for fault in FAULTS for flag in fault.cause_flags])
BY_HAND = job([flag for fault in FAULTS for flag in fault.fix_flags])


def tune(command: list[str], folder: Path) -> dict[str, Any]:
    words = [str(STEPSCOPE), "tune", "-o", str(folder), "--format", "json", "--", *command]
    result: dict[str, Any] = json.loads(subprocess.check_output(words))
    print(
        f"kept {', '.join(result['kept']) or 'nothing'}, in {result['trials']} trials and "
        f"{result['elapsed_us'] / 1e6:.0f} s; tune measured {result['measured_speedup']:.2f} times",
        flush=True,
    )
    return result


def samples_per_s(command: list[str]) -> float:
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return float(re.findall(r"([\d.]+) samples/s", output)[-1])


def recovered_share(settings_file: str) -> float:
    tuned = [str(STEPSCOPE), "run", "--settings", settings_file, "--", *FAULTY]
    commands = {"faulty": FAULTY, "tuned": tuned, "fixed by hand": BY_HAND}
    rates: dict[str, list[float]] = {name: [] for name in commands}
    for number in range(ROUNDS):
        for name, command in commands.items():
            # The faulty job is slow, and its noise matters little.
            if name != "faulty" or number % 3 == 0:
                rates[name].append(samples_per_s(command))
    for name, runs in rates.items():
        print(f"  {name:14}{statistics.median(runs):7.0f} samples/s, the median of {runs}")
    faulty, by_tune, by_hand = (statistics.median(runs) for runs in rates.values())
    return (by_tune - faulty) / (by_hand - faulty)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        print(f"With the faults {', '.join(fault.rule for fault in FAULTS)}:", flush=True)
        recovered = recovered_share(tune(FAULTY, Path(folder, "faulty"))["settings_file"])
        print(f"recovered {recovered:.0%} of the gain (target: at least {TARGET:.0%})")
        print("With no fault (target: nothing kept):", flush=True)
        needless = tune(job([]), Path(folder, "healthy"))["kept"]
    return 0 if recovered >= TARGET and not needless else 1


if __name__ == "__main__":
    sys.exit(main())
