"""Runs the built command."""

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


def json_report(*arguments, **options):
    result = stepscope("analyze", *arguments, "--format", "json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def install(prefix):
    """Runs `cmake --install`, and returns the installed command."""
    command = ["cmake", "--install", BUILD, "--prefix", prefix]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return prefix / "bin/stepscope"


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
