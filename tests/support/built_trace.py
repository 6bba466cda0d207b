"""Writes small PyTorch profiler traces of an imaginary data-parallel job."""

import json

STEPS = 4


def rank_events(rank, late_rank):
    events = []

    def add(category, name, start, length, **arguments):
        track = (0, arguments["stream"]) if category == "kernel" else (50 + rank, 50 + rank)
        where = {"pid": track[0], "tid": track[1], "ts": 1_000_000 + start, "dur": length}
        events.append({"ph": "X", "cat": category, "name": name, **where, "args": arguments})

    def launch(name, call, start, length, stream):
        correlation = len(events) + 1
        add("cuda_runtime", "cudaLaunchKernel", call, 5, correlation=correlation)
        add("kernel", name, start, length, correlation=correlation, stream=stream, device=0)

    for step in range(STEPS):
        start = step * 17_000
        compute = 15_000 if rank == late_rank else 10_000
        add("user_annotation", f"ProfilerStep#{step}", start, 17_000)
        launch("nvjet_tst_128x128", start, start + 8, compute, 7)
        launch("ncclDevKernel_AllReduce", start + 10, start + 10 + compute, 16_980 - compute, 20)
        add(
            "cuda_runtime", "cudaDeviceSynchronize", start + 20, 16_975, correlation=len(events) + 1
        )
    return events


def write_job(folder, ranks, late_rank=None):
    """Steps take 17 ms. The late rank computes for 15 of them, and the others for 10."""
    folder.mkdir()
    for rank in range(ranks):
        trace = {
            "schemaVersion": 1,
            "distributedInfo": {"backend": "nccl", "rank": rank, "world_size": ranks},
            "traceEvents": rank_events(rank, late_rank),
        }
        (folder / f"rank{rank}.json").write_text(json.dumps(trace))
    return folder
