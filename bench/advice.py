"""Predicted against measured: each fault that a CPU can show, before and after its fix.

    python -m bench.advice [--folder DIR [--redo-disturbed]] [CASE...]

Recordings that DIR already holds are used again, so a rule can be judged without running a job.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict

from bench.process import STEPSCOPE
from workloads.faults import FAULTS, TRAIN_SCRIPT, Fault, Launcher, train_command

SKIPPED_STEPS, WINDOW_STEPS = 5, 30
MOST_MEDIAN_ERROR = 0.05
MOST_STRAGGLER_ERROR = 0.05
MOST_REPLAY_WIDTH = 0.35
MOST_OTHER_LOAD = 0.04
LOAD_FILE = "other-load.txt"

Report = Dict[str, Any]


@dataclass(frozen=True)
class Job:
    flags: str
    launcher: Launcher = "torchrun"
    steps: int = SKIPPED_STEPS + WINDOW_STEPS + 1

    def command(self) -> list[str]:
        flags = [*self.flags.split(), "--device", "cpu", "--steps", str(self.steps)]
        return train_command(flags, launcher=self.launcher)


@dataclass(frozen=True)
class Case:
    name: str
    rule: str | None  # that must lead; None where there must be no finding
    before: Job
    after: Job | None = None
    ignore: str | None = None
    whole_run: bool = False  # the fault lies outside the window, so the log is what is measured


# A shared machine's cores can change speed by half between two runs. So where the fault lies
# outside the model, a small one that computes for a fixed CPU time stands in for it.
_STEADY = "--width 8 --layers 2 --image 16 --forward-cpu-ms 35"
_OUTSIDE_THE_MODEL = {
    "blocking-checkpoint",
    "dataloader-restart",
    "dataloader-workers",
    "gc-pauses",
    "preprocessing",
    "small-files",
    "straggler",
}
_LATE = f"{_STEADY} --late-ms 40 --checkpoint-every 1 --write-ms 10"
_RARE = f"{_STEADY} --checkpoint-every 45 --write-ms 500"


def case_of(fault: Fault) -> Case:
    model = _STEADY.split() if fault.rule in _OUTSIDE_THE_MODEL else []
    before = Job(" ".join([*fault.cause_flags, *model]), fault.launcher)
    after = Job(" ".join([*fault.fix_flags, *model]))
    return Case(fault.rule, fault.rule, before, after if fault.slows else None)


CASES = (
    Case("healthy-cnn", None, Job("")),
    Case("healthy-transformer", None, Job("--model transformer")),
    *(case_of(fault) for fault in FAULTS if fault.gpus == 0),
    Case(
        "rare-checkpoint",
        "blocking-checkpoint",
        Job(f"--fault blocking-checkpoint {_RARE}", steps=140),
        Job(_RARE, steps=140),
        whole_run=True,
    ),
    # Rank 0 writes while it would be waiting for rank 1 anyway.
    Case(
        "off-critical-path",
        None,
        Job(f"--fault blocking-checkpoint {_LATE}"),
        Job(_LATE),
        ignore="straggler",
    ),
)


def others_cpu_s() -> float:
    """The CPU time so far of all but this process's children that have ended."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    times = os.times()
    ours_s = times.children_user + times.children_system
    return (user + nice + system) / os.sysconf("SC_CLK_TCK") - ours_s


def record(job: Job, recording: Path) -> None:
    window = ["--skip", str(SKIPPED_STEPS), "--steps", str(WINDOW_STEPS)]
    start_s, others_before_s = time.monotonic(), others_cpu_s()
    result = subprocess.run(
        [str(STEPSCOPE), "record", "-o", str(recording), *window, "--", *job.command()],
        env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
    )
    if result.returncode != 0:
        sys.exit(f"{TRAIN_SCRIPT.name} {job.flags} failed:\n{result.stderr}")
    available_s = (time.monotonic() - start_s) * (os.cpu_count() or 1)
    (recording / LOAD_FILE).write_text(f"{(others_cpu_s() - others_before_s) / available_s:.3f}")


def other_load(recording: Path) -> float:
    """The share of the machine that other processes took while this was recorded."""
    return float((recording / LOAD_FILE).read_text())


@dataclass(frozen=True)
class Recordings:
    folder: Path
    redo_disturbed: bool

    def of(self, job: Job, name: str) -> Path:
        kept = self.folder / f"{name}-{hashlib.sha256(repr(job).encode()).hexdigest()[:8]}"
        if kept.exists() and not (self.redo_disturbed and other_load(kept) > MOST_OTHER_LOAD):
            return kept
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            new = Path(scratch) / "recording"
            record(job, new)
            if not kept.exists() or other_load(new) < other_load(kept):
                shutil.rmtree(kept, ignore_errors=True)
                new.rename(kept)
        return kept


def analyze(recording: Path, ignore: str | None) -> Report:
    command = [str(STEPSCOPE), "analyze", str(recording), "--format", "json"]
    command += ["--ignore", ignore] if ignore else []
    report: Report = json.loads(subprocess.check_output(command))
    return report


def measured_step_us(report: Report, basis: str, whole_run: bool) -> float:
    if whole_run:
        return float(report["run_log"]["step_mean_us"])
    durations = [step["duration_us"] for step in report["steps"]]
    return float(statistics.mean(durations) if basis == "mean" else statistics.median(durations))


@dataclass
class Outcome:
    case: Case
    leader: str | None
    before_us: float
    other_load: float
    measured_us: float | None = None
    prediction: Report | None = None

    @property
    def error(self) -> float | None:
        if self.measured_us is None or self.prediction is None:
            return None
        return float(self.prediction["step_us"] / self.measured_us - 1)

    def misses(self) -> list[str]:
        found = []
        if self.leader != self.case.rule:
            found.append(f"led by {self.leader or 'nothing'}")
        if self.prediction and self.measured_us:
            if not self.prediction["low_us"] <= self.measured_us <= self.prediction["high_us"]:
                found.append("outside the range")
            width = (self.prediction["high_us"] - self.prediction["low_us"]) / self.prediction[
                "step_us"
            ]
            if self.prediction["method"] == "replay" and width > MOST_REPLAY_WIDTH:
                found.append(f"the range is {width:.0%} wide")
            if self.case.name == "straggler" and abs(self.error or 0) > MOST_STRAGGLER_ERROR:
                found.append(f"off by more than {MOST_STRAGGLER_ERROR:.0%}")
        return found

    def row(self) -> str:
        predicted = "no gain" if self.case.rule is None else "no number"
        if self.prediction:
            step, low, high = (
                self.prediction[f"{key}_us"] / 1e3 for key in ("step", "low", "high")
            )
            predicted = f"{step:.1f} ({low:.1f}-{high:.1f})"
        cells = [
            self.case.name,
            self.leader or "nothing",
            f"{self.before_us / 1e3:.1f}",
            predicted if self.measured_us else "",
            f"{self.measured_us / 1e3:.1f}" if self.measured_us else "",
            "" if self.error is None else f"{self.error:+.1%}",
            f"{max(0, self.other_load):.0%}",
            "; ".join(self.misses()),
        ]
        return f"| {' | '.join(cells)} |"


def judge(case: Case, recordings: Recordings) -> Outcome:
    recording = recordings.of(case.before, case.name)
    before = analyze(recording, case.ignore)
    findings = {finding["rule"]: finding for finding in before["findings"]}
    outcome = Outcome(
        case, next(iter(findings), None), before["step_typical_us"], other_load(recording)
    )
    basis = before["step_basis"]
    if case.rule in findings and findings[case.rule]["prediction"]:
        outcome.prediction = prediction = findings[case.rule]["prediction"]
        outcome.before_us, basis = prediction["baseline_us"], prediction["basis"]
    if case.after:
        recording = recordings.of(case.after, f"{case.name}-fixed")
        after = analyze(recording, case.ignore)
        outcome.other_load = max(outcome.other_load, other_load(recording))
        outcome.measured_us = measured_step_us(after, basis, case.whole_run)
    return outcome


def run(cases: list[Case], recordings: Recordings) -> bool:
    print(
        "| Case | Leads | Before, ms | Predicted, ms | Measured, ms | Error | Other load | Missed |"
    )
    print("| --- | --- | --- | --- | --- | --- | --- | --- |")
    outcomes = []
    for case in cases:
        outcomes.append(judge(case, recordings))
        print(outcomes[-1].row(), flush=True)
    errors = [abs(outcome.error) for outcome in outcomes if outcome.error is not None]
    median_error = statistics.median(errors) if errors else 0
    missed = sum(bool(outcome.misses()) for outcome in outcomes)
    print(
        f"\nMedian error of {len(errors)} predictions: {median_error:.1%} "
        f"(target: under {MOST_MEDIAN_ERROR:.0%}). Cases that miss a target: {missed}."
    )
    return median_error < MOST_MEDIAN_ERROR and not missed


def main() -> int:
    names = [case.name for case in CASES]
    parser = argparse.ArgumentParser(description="Predicted against measured, for each CPU fault.")
    parser.add_argument("--folder", type=Path, help="keep the recordings here, and reuse them")
    parser.add_argument(
        "--redo-disturbed",
        action="store_true",
        help=f"record again where others took over {100 * MOST_OTHER_LOAD:.0f}%% of the CPUs",
    )
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"some of: {', '.join(names)}")
    arguments = parser.parse_args()
    for name in set(arguments.cases) - set(names):
        parser.error(f"there is no case '{name}'. --help lists them")
    cases = [case for case in CASES if case.name in (arguments.cases or names)]
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.folder or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        return 0 if run(cases, Recordings(folder, arguments.redo_disturbed)) else 1


if __name__ == "__main__":
    sys.exit(main())
