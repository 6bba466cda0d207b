"""`stepscope export` as a user runs it: the file suits a viewer, and gives the same report."""

import collections
import gzip
import json

import pytest

from tests.support.command import ROOT, corpus_run, stepscope


def report_text(path):
    result = stepscope("analyze", path, "--format", "json")
    assert result.returncode == 0, result.stderr
    return result.stdout.replace(str(path), "PATH")


@pytest.fixture
def skewed_ranks(tmp_path):
    """Two ranks that do the same at the same time, on clocks that differ by two seconds."""
    folder = tmp_path / "ranks"
    folder.mkdir()
    text = (ROOT / "tests/trace/awkward/bare-inf.json").read_text()
    (folder / "rank0.json").write_text(text)
    later = text.replace('"rank": 0', '"rank": 1').replace("1790000000", "1790000002")
    (folder / "rank1.json").write_text(later)
    return folder


def test_ranks_are_aligned_and_flows_join_launches_to_kernels(skewed_ranks, tmp_path):
    output = tmp_path / "all.json.gz"
    assert stepscope("export", skewed_ranks, "-o", output).returncode == 0
    events = json.loads(gzip.decompress(output.read_bytes()))["traceEvents"]
    starts = [event["ts"] for event in events if event["name"] == "ProfilerStep#1"]
    assert len(starts) == 2 and starts[0] == pytest.approx(starts[1], abs=1)

    slices = {(e["pid"], e["tid"], e["ts"]): e for e in events if e["ph"] == "X"}
    flows = collections.defaultdict(dict)
    for event in events:
        if event["ph"] in "sf":
            flows[event["id"]][event["ph"]] = slices[event["pid"], event["tid"], event["ts"]]
    assert len(flows) == 24
    for ends in flows.values():
        assert ends["s"]["cat"] == "cuda_runtime" and ends["f"]["cat"] != "cuda_runtime"
        assert ends["s"]["args"]["correlation"] == ends["f"]["args"]["correlation"]
    assert report_text(output) == report_text(skewed_ranks)


def test_no_input_is_overwritten(skewed_ranks):
    rank = skewed_ranks / "rank1.json"
    before = rank.read_bytes()
    result = stepscope("export", skewed_ranks, "-o", rank)
    assert result.returncode == 2 and "is also an input" in result.stderr
    assert rank.read_bytes() == before


@pytest.mark.parametrize(
    "run",
    ["nanogpt-8-ranks", "resnet50-workers-0", "imagenet-1-worker", "event-sync", "nsys-2-gpus"],
)
def test_real_traces_nest_and_read_back_the_same(run, tmp_path):
    output = tmp_path / "all.json"
    assert stepscope("export", corpus_run(run), "-o", output).returncode == 0
    assert report_text(output) == report_text(corpus_run(run))
    open_ends = collections.defaultdict(list)
    for event in json.loads(output.read_text())["traceEvents"]:
        if event["ph"] == "X":
            start_ns = round(event["ts"] * 1000)
            end_ns = start_ns + round(event["dur"] * 1000)
            ends = open_ends[event["tid"]]
            while ends and ends[-1] <= start_ns:
                ends.pop()
            assert not ends or end_ns <= ends[-1], event
            ends.append(end_ns)
