"""Runs the real command, and reads back what it recorded."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
STEPSCOPE = BUILD / "bin" / "stepscope"
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
# Generous, since the machine may be busy.
TIMEOUT_S = 240


def stepscope(*arguments, env=None, **options):
    return subprocess.run(
        [str(word) for word in (STEPSCOPE, *arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
        check=False,
        **options,
    )


def record(folder, command, flags="", **options):
    return stepscope("record", "-o", folder, *flags.split(), "--", *command, **options)


def start_recording(folder, command, flags="", **options):
    words = [STEPSCOPE, "record", "-o", folder, *flags.split(), "--", *command]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([str(word) for word in words], **{**pipes, **options})


def dump(*paths):
    """Every event of each rank, as tests/collector/dump_trace.cpp prints them."""
    command = [BUILD / "tests" / "bin" / "dump_trace", *paths]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def events(rank, role):
    return sorted((e for e in rank["host"] if e["role"] == role), key=lambda e: e["start"])


def step_numbers(rank):
    return [int(step["name"].partition("#")[2]) for step in events(rank, "Step")]


def inside(rank, outer, role):
    return [e for e in events(rank, role) if outer["start"] <= e["start"] < outer["end"]]


def settings(rank, kind):
    return [entry for entry in rank["settings"] if entry["kind"] == kind]


def source_line(place):
    """The text at the `file` and `line` of an event or of settings."""
    return Path(place["file"]).read_text().splitlines()[place["line"] - 1]


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)


def corpus_run(name):
    """A run in the corpus of real traces, which is no part of the project."""
    run = Path(os.environ.get("STEPSCOPE_CORPUS", ROOT.parent / "shared" / "corpus")) / name
    if not run.exists():
        pytest.skip("the corpus of real traces is absent; set STEPSCOPE_CORPUS")
    return run
