"""Runs the built command."""

import json
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STEPSCOPE = ROOT / "build/bin/stepscope"


def stepscope(*arguments, **options):
    command = [STEPSCOPE, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False, **options)


def json_report(*arguments, **options):
    result = stepscope("analyze", *arguments, "--format", "json", **options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def install(prefix):
    """Runs `cmake --install`, and returns the installed command."""
    command = ["cmake", "--install", ROOT / "build", "--prefix", prefix]
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return prefix / "bin/stepscope"
