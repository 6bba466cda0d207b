"""Both jobs really learn, and compute the same thing however the work is divided."""

from functools import lru_cache

import numpy as np
import pytest

from tests.workloads.jobs import JOBS, train

MODELS = ["cnn", "transformer"]
STEPS = "--steps 24 --sync-every 4"
# 2 ranks x 2 micro-batches x 4 samples: the same 16 samples a step as one process's batch.
DIVIDED = f"{STEPS} --batch-size 4 --accumulate 2"
WHOLE = f"{STEPS} --batch-size 16 --workers 0"


@pytest.fixture(scope="module")
def one_process(tmp_path_factory):
    @lru_cache(maxsize=None)
    def trained(job, model):
        return train(job, f"--model {model} {WHOLE}", 1, tmp_path_factory.mktemp("weights"))

    return trained


def assert_same_training(divided, whole):
    assert np.array_equal(*divided.weights)
    # The updates of 24 steps move a weight by about 0.02.
    np.testing.assert_allclose(divided.weights[0], whole.weights[0], atol=3e-4)
    assert divided.final_loss == pytest.approx(whole.final_loss, abs=1e-3)


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("job", JOBS)
def test_two_ranks_learn_what_one_process_does(job, model, one_process, tmp_path):
    flags = f"--model {model} {DIVIDED} --no-sync --bucket-mb 0.05 --pin-memory"
    two_ranks = train(job, flags, 2, tmp_path)

    assert two_ranks.losses[-1] < 0.6 * two_ranks.losses[0]
    assert_same_training(two_ranks, one_process(job, model))
    assert two_ranks.samples_per_s * two_ranks.step_ms / 1e3 == pytest.approx(16, rel=0.05)


@pytest.mark.parametrize(
    ("model", "sizes", "rules"),
    [
        (
            "cnn",
            "--width 32 --layers 4 --open-ms 0 --write-ms 0 --storage files",
            "small-collectives small-files blocking-checkpoint channels-last debug-mode",
        ),
        (
            "transformer",
            "--width 64 --layers 4 --sequence 32 --storage shard --checkpoint-every 8",
            "no-sync find-unused-parameters flash-attention fused-optimizer operator-fusion "
            "allocator-churn",
        ),
    ],
    ids=MODELS,
)
def test_faults_leave_the_result_alone(model, sizes, rules, one_process, tmp_path):
    faults = " ".join(f"--fault {rule}" for rule in rules.split())
    flags = f"{faults} --model {model} {sizes} {DIVIDED} --checkpoint-activations"
    assert_same_training(train("python", flags, 2, tmp_path), one_process("python", model))


@pytest.mark.parametrize(
    ("job", "amp"), [("libtorch", "--amp"), ("libtorch", "--amp fp16"), ("python", "--amp fp16")]
)
def test_mixed_precision_follows_fp32(job, amp, one_process, tmp_path):
    mixed = train(job, f"--model transformer {amp} {WHOLE}", 1, tmp_path)

    in_fp32 = one_process(job, "transformer")
    assert mixed.losses == pytest.approx(in_fp32.losses, abs=0.02)
    assert not np.array_equal(mixed.weights[0], in_fp32.weights[0])
