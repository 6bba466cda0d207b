from __future__ import annotations

import argparse
import functools
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Callable

from workloads.faults import FAULTS

from . import checks, programs

_LIMIT_S = 570
# A check is not begun with less time than this.
_SHORTEST_CHECK_S = 45
_MAX_PACK_BYTES = 64 << 20


def _count_gpus() -> int:
    code = "import torch; print(torch.cuda.device_count())"
    result = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=False
    )
    return int(result.stdout) if result.returncode == 0 else 0


def _all_checks() -> dict[str, tuple[int, Callable[[checks.Session], None]]]:
    """By name, in the order of their worth, each with the number of GPUs that it needs."""
    return {
        "doctor": (1, checks.check_doctor),
        "profiler": (1, checks.check_against_profiler),
        "overhead": (1, checks.check_overhead),
        "graphs": (1, checks.check_graphs_in_two_windows),
        "nccl": (2, checks.check_nccl),
        **{
            fault.rule: (fault.gpus, functools.partial(checks.check_fault, fault=fault))
            for fault in FAULTS
            if fault.gpus
        },
    }


def _run_checks(names: list[str], gpus: int, session: checks.Session) -> None:
    for name in names:
        needed, check = _all_checks()[name]
        if needed > gpus:
            session.note("skipped", name, f"it needs {needed} GPUs")
        elif session.seconds_left() < _SHORTEST_CHECK_S:
            session.note("skipped", name, f"out of time; run: ./dev gpu-check {name}")
        else:
            try:
                check(session)
            except Exception as error:  # one failure must not waste the rest of a GPU's time
                session.note("FAILED", name, repr(error))
        (session.folder / "results.json").write_text(json.dumps(session.results, indent=1))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev gpu-check")
    parser.add_argument("names", nargs="*", metavar="CHECK", help=", ".join(_all_checks()))
    parser.add_argument("-o", type=Path, default=Path(time.strftime("stepscope-gpu-%Y%m%d-%H%M%S")))
    parser.add_argument("--pack", action="store_true", help="gather what another machine needs")
    arguments = parser.parse_args()
    if not set(arguments.names) <= set(_all_checks()):
        parser.error(f"the checks are: {', '.join(_all_checks())}")
    homes = [programs.BUILD] if arguments.pack else [programs.BUILD, programs.PACK]
    if not any((home / programs.DUMP).exists() for home in homes):
        parser.error("nothing is built. Run ./dev build, or bring build/gpu-check from --pack.")
    if arguments.pack:
        size = programs.pack()
        print(f"Take the checkout and {programs.PACK} ({size / 2**20:.1f} MiB).")
        return int(size > _MAX_PACK_BYTES)
    deadline = time.monotonic() + _LIMIT_S
    gpus = _count_gpus()
    if gpus == 0:
        parser.error(f"{sys.executable} finds no GPU through torch. Use a machine that has one.")
    if arguments.o.exists() and any(arguments.o.iterdir()):
        parser.error(f"{arguments.o} is not empty. Choose another folder with -o.")
    arguments.o.mkdir(parents=True, exist_ok=True)
    session = checks.Session(arguments.o.resolve(), deadline)
    _run_checks(arguments.names or list(_all_checks()), gpus, session)
    print(f"The recordings, logs and results.json are in {arguments.o}.")
    return int(any(result[0] == "FAILED" for result in session.results))


if __name__ == "__main__":
    sys.exit(main())
