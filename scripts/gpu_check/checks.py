"""Each check leaves its recordings and logs in the output folder."""

from __future__ import annotations

import json
import re
import statistics
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Sequence

from workloads.faults import Fault, train_command

from .programs import STEPSCOPE, Rank, command_of, ranks_of, record_command, run

_LONGEST_JOB_S = 120


@dataclass
class Session:
    folder: Path
    deadline: float
    results: list[tuple[str, str, str]] = field(default_factory=list)

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def note(self, verdict: str, name: str, found: str) -> None:
        self.results.append((verdict, name, found))
        print(f"{verdict:8}{name}: {found}", flush=True)

    def expect(self, holds: bool, name: str, found: str) -> None:
        self.note("ok" if holds else "FAILED", name, found)

    def run(self, name: str, command: Sequence[str]) -> str:
        return run(command, self.folder / f"{name}.log", min(_LONGEST_JOB_S, self.seconds_left()))

    def record(self, name: str, flags: str, job: Sequence[str]) -> list[Rank]:
        self.run(name, record_command(self.folder / name, flags, job))
        return ranks_of(self.folder / name)


def _reference_job(steps: int) -> list[str]:
    flags = ["--model", "transformer", "--steps", str(steps), "--epoch-steps", str(steps)]
    return train_command([*flags, "--sync-every", "1"], launcher="python")


def check_doctor(session: Session) -> None:
    output = session.run("doctor", command_of(STEPSCOPE, "doctor", "--python", sys.executable))
    session.expect("a known kernel arrived" in output, "doctor", "see doctor.log")


def check_against_profiler(session: Session) -> None:
    job, flags = _reference_job(20), "--skip 10 --steps 5"
    (ours,) = session.record("cupti", flags, job)
    (theirs,) = session.record("torch-profiler", flags + " --backend torch-profiler", job)

    def work(rank: Rank) -> Counter[tuple[str, int]]:
        return Counter((event["name"], event["bytes"]) for event in rank["device"])

    differing = (work(ours) - work(theirs)) + (work(theirs) - work(ours))
    found = (
        f"{len(ours['device'])} and {len(theirs['device'])}; differing: {differing.most_common(3)}"
    )
    session.expect(bool(ours["device"]) and not differing, "kernels, copies and memsets", found)
    busy_us = [sum(e["end"] - e["start"] for e in rank["device"]) / 1e3 for rank in (ours, theirs)]
    agrees = abs(busy_us[0] - busy_us[1]) < 0.05 * busy_us[1]
    session.expect(
        agrees, "their total time, within 5%", f"{busy_us[0]:.0f} and {busy_us[1]:.0f} us"
    )
    launches = {e["correlation"]: e["start"] for e in ours["host"] if e["is_api_call"]}
    delays = [e["start"] - launches[e["correlation"]] for e in ours["device"] if e["has_launch"]]
    shortest = min(delays, default=-1)
    session.expect(shortest >= 0, "work starts after its launch", f"by at least {shortest} ns")
    reads = [e for e in ours["host"] if e["role"] == "TensorRead" and e["name"] == "Tensor.item"]
    session.expect(len(reads) == 5, "each .item() has its line", f"{len(reads)} of 5")
    session.expect(not ours["warnings"], "no warnings", str(ours["warnings"]))


def check_overhead(session: Session) -> None:
    job = _reference_job(250)
    plain_ms = float(re.findall(r"([\d.]+) ms a step", session.run("plain", job))[-1])
    session.note("figure", "a step with no recording, mean", f"{plain_ms:.2f} ms")
    for backend in ("cupti", "torch-profiler"):
        (rank,) = session.record(
            f"overhead-{backend}", f"--skip 100 --steps 50 --backend {backend}", job
        )
        lengths = [(step["end"] - step["start"]) / 1e6 for step in rank["logged_steps"]]
        parts = lengths[30:98], lengths[100:150], lengths[155:]
        before, during, after = map(statistics.median, parts)
        found = f"{before:.2f} ms; in {during / before - 1:+.2%}, after {after / before - 1:+.2%}"
        if backend == "cupti":
            session.expect(
                max(during, after) < 1.01 * before, "under 1% in and after a window", found
            )
        else:
            session.note("figure", "the PyTorch profiler", found)
            for trace in (session.folder / f"overhead-{backend}").glob("*.pt.trace.json"):
                trace.unlink()  # too large to keep


def _wait_for(session: Session, job: subprocess.Popen[bytes], folder: Path, pattern: str) -> None:
    deadline = time.monotonic() + min(60, session.seconds_left())
    while not any(folder.glob(pattern)):
        if job.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError(f"no {pattern} appeared; see {folder}.log")
        time.sleep(0.1)


def check_graphs_in_two_windows(session: Session) -> None:
    folder, enough = session.folder / "graphs", session.folder / "graphs.enough"
    script = [sys.executable, str(Path(__file__).with_name("graph_job.py")), str(enough)]
    with (session.folder / "graphs.log").open("w") as log:
        job = subprocess.Popen(record_command(folder, "--wait", script), stdout=log, stderr=log)
    try:
        _wait_for(session, job, folder, "*.stepscope")
        for _ in range(2):
            (folder / "report.json").unlink(missing_ok=True)
            session.run("trigger", command_of(STEPSCOPE, "trigger", folder, "--steps", 5))
            _wait_for(session, job, folder, "report.json")
        enough.touch()
        session.expect(
            job.wait(30) == 0, "a job with graphs survives two windows", "see graphs.log"
        )
    finally:
        job.terminate()
    (rank,) = ranks_of(folder)
    counts = [
        sum(e["is_kernel"] and start <= e["start"] < end for e in rank["device"])
        for start, end in rank["windows"]
    ]
    session.expect(
        len(counts) == 2 and counts[0] == counts[1] > 0, "its kernels in each", str(counts)
    )


def check_nccl(session: Session) -> None:
    ranks = session.record("nccl", "--skip 10 --steps 5", train_command(["--steps", "20"]))
    joined = [[e["collective"] for e in r["device"] if "nccl" in e["name"]] for r in ranks]
    described = all(found and found["bytes"] for each in joined for found in each)
    session.expect(
        bool(joined[0]) and described, "NCCL's kernels are described", str(joined[0][:1])
    )
    session.expect(
        joined[0] == joined[1], "both ranks describe them alike", f"{len(joined[0])} each"
    )
    session.expect(bool(ranks[0]["routes"]), "the transport is known", str(ranks[0]["routes"]))


def check_fault(session: Session, fault: Fault) -> None:
    reports = []
    for fixed in (False, True):
        name = f"{fault.rule}-{'after' if fixed else 'before'}"
        job = fault.command(fixed=fixed, extra_flags=["--steps", "20"])
        session.record(name, "--skip 10 --steps 5", job)
        reports.append(json.loads((session.folder / name / "report.json").read_text()))
    before, after = ({f["rule"]: f["prediction"] for f in report["findings"]} for report in reports)
    times = " to ".join(f"{report['step_median_us'] / 1e3:.1f}" for report in reports)
    found = f"{times} ms; predicted {before.get(fault.rule)}; before {[*before]}, after {[*after]}"
    session.expect(fault.rule in before and fault.rule not in after, fault.rule, found)
