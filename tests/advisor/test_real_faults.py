"""Each rule that a CPU can provoke, on a real run of the reference job and on a near miss.

The planted faults are many times the step, and several share a run, so that these are quick and
hold on a busy machine. bench/advice.py judges the predictions.
"""

import os
import sys
from pathlib import Path

import pytest

from tests.support.command import json_report
from tests.support.recording import record, source_line
from workloads.faults import train_command

SMALL_CNN = "--width 8 --layers 1 --image 8"
SMALL_TRANSFORMER = "--model transformer --width 16 --layers 3 --sequence 16 --batch-size 2"
STALLS = (
    "--epoch-steps 4 --worker-start-ms 200 --collect-every 4 --checkpoint-every 8 --write-ms 300"
)
STALL_RULES = ["dataloader-restart", "gc-pauses", "blocking-checkpoint"]
HYGIENE_RULES = ["debug-mode", "distributed-sampler", "launcher"]
LOADER_RULES = {"dataloader-workers", "preprocessing", "small-files", "dataloader-oversubscribed"}


def faults(*rules):
    return " ".join(f"--fault {rule}" for rule in rules)


@pytest.fixture
def advise(tmp_path):
    """Records the job, and gives its findings by rule, in the plan's order."""

    def run(flags, launcher="torchrun", steps=6, one_core=False, with_masked=False):
        words = [*flags.split(), "--device", "cpu", "--steps", str(steps + 3)]
        command = train_command(words, launcher=launcher)
        if one_core:
            command = ["taskset", "-c", str(min(os.sched_getaffinity(0))), *command]
        folder = tmp_path / "run"
        job = record(folder, command, f"--skip 2 --steps {steps}", env={"GLOO_SOCKET_IFNAME": "lo"})
        assert job.returncode == 0, job.stderr
        report = json_report(folder)
        listed = report["findings"] + (report["masked"] if with_masked else [])
        return {finding["rule"]: finding for finding in listed}

    return run


def test_recurring_stalls_and_lapses_are_found_at_their_lines(advise):
    flags = f"{faults(*STALL_RULES, *HYGIENE_RULES)} --model cnn {SMALL_CNN} {STALLS}"
    found = advise(flags, "torch.distributed.launch", steps=24)
    assert list(found)[-3:] == HYGIENE_RULES
    assert all(found[rule]["prediction"] for rule in STALL_RULES)
    assert "torch.save" in source_line(found["blocking-checkpoint"])
    assert found["blocking-checkpoint"]["ranks"] == [0]
    assert "DataLoader(" in source_line(found["dataloader-restart"])
    assert "gc.freeze()" in found["gc-pauses"]["fix"]
    assert "gc.collect() at housekeeping.py" in found["gc-pauses"]["fix"]


def test_the_same_job_without_the_mistakes_gets_none_of_that(advise):
    slow_but_hidden = "--storage shard --open-ms 5 --late-ms 100"
    found = advise(f"{SMALL_CNN} {STALLS} {slow_but_hidden}", steps=17)
    assert not set(found) & {*STALL_RULES, *HYGIENE_RULES, *LOADER_RULES}
    assert found["straggler"]["ranks"] == [1]
    assert "forward" in found["straggler"]["evidence"][1]["text"]


def test_a_loader_that_sleeps_needs_workers(advise):
    found = advise(f"{SMALL_CNN} --workers 0 --load-ms 200", "python")
    assert set(found) & LOADER_RULES == {"dataloader-workers"}
    assert int(found["dataloader-workers"]["settings"]["dataloader.num_workers"]) >= 2


def test_a_loader_that_reads_small_files_needs_shards_first(advise):
    found = advise(f"{faults('small-files')} {SMALL_CNN} --open-ms 8", "python")
    assert next(iter(found)) == "small-files"


def test_a_loader_that_computes_on_too_few_cores_needs_less_work(advise):
    found = advise(f"{SMALL_CNN} --load-cpu-ms 100", "python", one_core=True)
    assert set(found) & LOADER_RULES == {"preprocessing"}


@pytest.mark.parametrize(
    ("misuse", "rule"),
    [("from_new_iterators", "dataloader-restart"), ("prefetched", "dataloader-workers")],
)
def test_a_loader_outside_the_usual_loop(misuse, rule, tmp_path):
    job = [sys.executable, Path(__file__).with_name("loader_job.py"), misuse]
    assert record(tmp_path, job, "--skip 2 --steps 8").returncode == 0
    finding = json_report(tmp_path)["findings"][0]
    assert finding["rule"] == rule
    assert "DataLoader(" in source_line(finding)


def test_more_threads_than_cores(advise):
    found = advise("--threads 4 --layers 1", "python", one_core=True)
    assert list(found["dataloader-oversubscribed"]["settings"].values()) == ["1"]


def test_compiling_for_each_new_length(advise):
    found = advise(f"{faults('recompilation')} {SMALL_TRANSFORMER} --layers 1", "python", steps=14)
    assert next(iter(found)) == "recompilation"
    assert ".compile(" in source_line(found["recompilation"])


def test_an_all_reduce_for_each_parameter(advise):
    found = advise(f"{faults('small-collectives')} {SMALL_TRANSFORMER}")
    assert "small-collectives" in found
    assert "no-sync" not in found


def test_an_all_reduce_for_each_micro_batch(advise):
    assert "no-sync" in advise(f"{faults('no-sync')} --workers 0")


def test_a_vain_search_for_unused_parameters(advise):
    # It gains a few percent, which a busy machine can hide.
    flags = f"{faults('find-unused-parameters')} --layers 1 --workers 0"
    assert "find-unused-parameters" in advise(flags, with_masked=True)


def test_compiled_accumulation_under_ddp_gets_no_such_advice(advise):
    found = advise(f"{SMALL_TRANSFORMER} --compile --accumulate 2", with_masked=True)
    assert not set(found) & {
        "recompilation",
        "no-sync",
        "small-collectives",
        "find-unused-parameters",
        "comm-overlap",
        "gradient-compression",
    }
