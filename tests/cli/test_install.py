"""`cmake --install`, and the shell completion that it installs."""

import json
import subprocess
import sys

import pytest

from tests.support.command import install


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved since."""
    folder = tmp_path_factory.mktemp("install")
    install(folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_a_moved_installation_loads_its_own_collector(prefix, tmp_path):
    script = tmp_path / "job.py"
    script.write_text(
        "import torch\n"
        "model = torch.nn.Linear(2, 1)\n"
        "optimizer = torch.optim.SGD(model.parameters())\n"
        "for _ in range(10):\n"
        "    model(torch.ones(2)).backward()\n"
        "    optimizer.step()\n"
        "print(open('/proc/self/maps').read())\n"
    )
    record = [prefix / "bin/stepscope", "record", "-o", "run", "--steps", "3", "--"]
    result = subprocess.run(
        [*record, sys.executable, script], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    assert f"{prefix}/lib/stepscope/libstepscope_collector.so" in result.stdout
    report = json.loads((tmp_path / "run/report.json").read_text())
    assert len(report["ranks"][0]["step_durations_us"]) == 3


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        (["ana"], ["analyze"]),
        (["record", "--st"], ["--steps", "--stop"]),
        (["record", "--steps", ""], []),
        (["record", "-o", ""], ["-o dirnames"]),
        (["record", "--", "python", "--st"], ["-o default"]),
        (["analyze", "run", "--format", "j"], ["json"]),
        (["analyze", "--format", "=", "t"], ["text"]),
        (["analyze", "--ignore", "dataloader-w"], ["dataloader-workers"]),
        (["analyze", "tr"], ["-o default"]),
        (["completion", ""], ["bash", "zsh"]),
    ],
)
def test_bash_completes(prefix, words, offered):
    script = """
        source "$0"
        compopt() { echo "$*"; }
        COMP_WORDS=(stepscope "$@") COMP_CWORD=$#
        _stepscope
        for word in "${COMPREPLY[@]}"; do echo "$word"; done
    """
    completion = prefix / "share/bash-completion/completions/stepscope"
    printed = subprocess.check_output(["bash", "-c", script, completion, *words], text=True)
    assert printed.splitlines() == offered
