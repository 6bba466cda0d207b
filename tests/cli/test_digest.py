"""`stepscope digest` under a real launcher, and `analyze` on what it wrote."""

import os
import shutil
import subprocess

import pytest

from tests.support.command import STEPSCOPE, json_report, stepscope
from tests.support.made_up_runs import write_job

MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo"]


def figures(path):
    return {**json_report(path), "next_command": None}


@pytest.fixture
def traces(tmp_path):
    return write_job(tmp_path / "traces", ranks=7, late_rank=5)


@pytest.mark.skipif(not shutil.which("mpirun"), reason="Open MPI is not installed")
def test_tasks_of_mpirun_share_the_ranks_and_analyze_gives_the_same(traces, tmp_path):
    digests = tmp_path / "digests"
    command = [*MPIRUN, "-n", "3", STEPSCOPE, "digest", traces, "-o", digests]
    result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    for task, made in enumerate((3, 2, 2)):
        assert f"Task {task} of 3: {made} digests made" in result.stderr
    assert figures(digests) == figures(traces)
    assert figures(digests)["straggler_ranks"] == [5]


def test_a_lost_task_shows_as_missing_ranks_and_a_rerun_fills_in_only_those(traces, tmp_path):
    digests = tmp_path / "digests"
    for task in (0, 2):
        slurm = {**os.environ, "SLURM_PROCID": str(task), "SLURM_STEP_NUM_TASKS": "3"}
        assert stepscope("digest", traces, "-o", digests, env=slurm).returncode == 0
    report = json_report(digests)
    assert [rank["rank"] for rank in report["ranks"]] == [0, 2, 3, 5, 6]
    assert any("2 of 7 ranks are missing" in warning for warning in report["warnings"])

    assert "2 digests made, 5 there already" in stepscope("digest", traces, "-o", digests).stderr
    assert figures(digests) == figures(traces)


def test_a_damaged_digest_is_refused_by_name(traces, tmp_path):
    digests = tmp_path / "digests"
    stepscope("digest", traces, "-o", digests)
    damaged = min(digests.iterdir())
    content = bytearray(damaged.read_bytes())
    content[-20] ^= 1
    damaged.write_bytes(content)
    result = stepscope("analyze", digests)
    assert result.returncode == 2
    assert f"{damaged.name} is a damaged digest" in result.stderr
