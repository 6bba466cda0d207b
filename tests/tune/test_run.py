import json
import sys
from pathlib import Path

import pytest

from tests.support.command import stepscope

JOB = Path(__file__).with_name("settings_job.py")


def run(tmp_path, content, *command, **options):
    file = tmp_path / "settings.json"
    file.write_text(content)
    return stepscope("run", "--settings", file, "--", *command, **options)


def test_every_setting_holds_against_the_script(tmp_path):
    settings = {
        "dataloader.dataset": "TensorDataset",
        "dataloader.num_workers": 1,
        "dataloader.persistent_workers": True,
        "dataloader.prefetch_factor": 4,
        "dataloader.batch_size": 8,
        "ddp.bucket_cap_mb": 2,
        "ddp.find_unused_parameters": False,
        "ddp.comm_hook": "fp16_compress_hook",
        "optimizer.fused": True,
        "autocast.dtype": "bfloat16",
        "torch.num_threads": 1,
        "torch.matmul_precision": "high",
        "torch.cudnn_benchmark": True,
        "torch.anomaly_detection": False,
        "torch.gc_frozen": True,
        "env.NCCL_ALGO": None,
        "env.NCCL_SOCKET_NTHREADS": 4,
    }
    environment = {"NCCL_ALGO": "Ring", "GLOO_SOCKET_IFNAME": "lo"}
    result = run(tmp_path, json.dumps({"settings": settings}), sys.executable, JOB, env=environment)
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout.splitlines()[-1]) == {
        "loader": [1, True, 4, 8],
        "validation": [0, 4],
        "ddp": [2 << 20, False],
        "comm_hook": "fp16_compress_hook",
        "fused": True,
        "dtypes": ["torch.bfloat16", "torch.float32"],
        "learns": True,
        "threads": 1,
        "precision": "high",
        "cudnn_benchmark": True,
        "anomaly_detection": False,
        "frozen": True,
        "variables": [None, "4"],
    }


def test_the_job_keeps_its_output_and_its_code(tmp_path):
    result = run(tmp_path, '{"settings": {}}', "sh", "-c", "echo out; exit 7")
    assert (result.returncode, result.stdout, result.stderr) == (7, "out\n", "")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("{", "not valid JSON"),
        ("[]", 'no "settings"'),
        ('{"schema_version": 2, "settings": {}}', "schema_version"),
        ('{"settings": {"dataloader.workers": 2}}', "dataloader.workers cannot be set"),
        ('{"settings": {"dataloader.num_workers": -1}}', "whole number"),
    ],
)
def test_a_bad_file_starts_nothing(tmp_path, content, cause):
    result = run(tmp_path, content, "echo", "started")
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in result.stderr
