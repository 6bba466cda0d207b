"""What stepscope makes of the two jobs."""

import json
import math
import re
import sys
from collections import Counter

import pytest

from tests.support.command import stepscope
from tests.support.recording import dump, record
from tests.workloads.jobs import JOBS, ON_LOOPBACK, job_command, run

STEPS = 4
MICRO_BATCHES = 2
# The stem, eight 3 x 3 convolutions of 32 channels, the norm and the head, in float32.
CNN_GRADIENT_BYTES = 4 * ((3 * 9 + 1) * 32 + 8 * 9 * 32 * 32 + 2 * 32 + (32 + 1) * 16)


def report_of(recording):
    result = stepscope("analyze", recording, "--format", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def record_job(job, flags, folder):
    command = job_command(job, f"{flags} --batch-size 4 --steps {STEPS + 3}", 2)
    result = record(folder, command, f"--skip 2 --steps {STEPS}", env=ON_LOOPBACK)
    assert result.returncode == 0, result.stderr
    return folder


def events_by_step(recording):
    """For each step of each rank, the host events that start in it."""
    ranks = dump(recording)["ranks"]
    assert sorted(rank["rank"] for rank in ranks) == [0, 1]
    by_step = [
        [event for event in rank["host"] if step["start"] <= event["start"] < step["end"]]
        for rank in ranks
        for step in rank["host"]
        if step["role"] == "Step"
    ]
    assert len(by_step) == 2 * STEPS
    return by_step


def reduced_bytes(events):
    collectives = [event["collective"] for event in events if event["role"] == "Collective"]
    assert {collective["op"] for collective in collectives} == {"all_reduce"}
    return [collective["bytes"] for collective in collectives]


@pytest.fixture(scope="module", params=JOBS)
def job(request):
    return request.param


@pytest.fixture(scope="module")
def slow_loader(job, tmp_path_factory):
    flags = f"--workers 0 --load-ms 200 --accumulate {MICRO_BATCHES} --no-sync"
    return record_job(job, flags, tmp_path_factory.mktemp(job) / "run")


def test_a_recording_holds_the_steps_phases_and_collectives(job, slow_loader):
    for events in events_by_step(slow_loader):
        roles = Counter(event["role"] for event in events)
        assert [roles[role] for role in ("LoaderWait", "Forward", "Backward")] == [
            MICRO_BATCHES
        ] * 3
        assert roles["Optimizer"] == 1
        [size] = reduced_bytes(events)
        # The collector learns to read gloo's tensors from a probe that only Python can run.
        assert size == CNN_GRADIENT_BYTES or (size is None and job == "libtorch")


def test_a_slow_loader_gets_dataloader_workers(slow_loader):
    report = report_of(slow_loader)
    assert report["findings"][0]["rule"] == "dataloader-workers"
    for rank in report["ranks"]:
        assert rank["data_wait_us"] >= STEPS * MICRO_BATCHES * 200_000


def test_libtorch_reduces_each_micro_batch_in_buckets(tmp_path):
    recording = record_job(
        "libtorch", f"--accumulate {MICRO_BATCHES} --bucket-mb 0.1", tmp_path / "run"
    )
    for events in events_by_step(recording):
        assert len(reduced_bytes(events)) == MICRO_BATCHES * math.ceil(
            CNN_GRADIENT_BYTES / 2**20 / 0.1
        )


def test_the_demo_applies_the_advised_number_and_shows_both_times(tmp_path):
    result = run([sys.executable, "-m", "scripts.demo", "--cpu", "--no-tune", "-o", str(tmp_path)])
    assert result.returncode == 0, result.stderr

    [folder] = tmp_path.iterdir()
    before, after = (report_of(folder / name) for name in ("before", "after"))
    [fix] = [each["fix"] for each in before["findings"] if each["rule"] == "dataloader-workers"]
    advised = re.search(r"num_workers=(\d+)", fix)[1]
    assert re.findall(r"measured +num_workers=(\d+) +(\S+) ms", result.stdout) == [
        ("0", f"{before['step_median_us'] / 1e3:.1f}"),
        (advised, f"{after['step_median_us'] / 1e3:.1f}"),
    ]
    assert after["ranks"][0]["data_wait_us"] < before["ranks"][0]["data_wait_us"]
