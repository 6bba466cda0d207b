"""Small PyTorch profiler traces of an imaginary job, for tests of the commands that read them."""

import json


def _range(category, name, start, length, stream=7, **args):
    place = {"pid": 100, "tid": 100}
    if category == "kernel":
        place = {"pid": 0, "tid": stream}
        args.update(device=0, stream=stream)
    time = {"ts": start, "dur": length}
    return {"ph": "X", "cat": category, "name": name, **time, **place, "args": args}


def _write(file, events, rank, ranks, gpu="A100"):
    trace = {
        "schemaVersion": 1,
        "deviceProperties": [{"id": 0, "name": gpu}],
        "distributedInfo": {"backend": "nccl", "rank": rank, "world_size": ranks},
        "traceEvents": events,
    }
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(trace))
    return file


def write_trace(file, steps_ms, *, kernel="gemm", load_ms=0, reads=0, rank=0, ranks=1, gpu="A100"):
    """Each step waits `load_ms` for a batch, runs one kernel, waits for it, and has `reads` more
    blocking calls."""
    events = []
    now = 1_000_000
    for number, step_ms in enumerate(steps_ms):
        start, now = now, now + round(1000 * load_ms)
        loader = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
        events.append(_range("user_annotation", loader, start, now - start))
        launch = 100 * (number + 1)
        events.append(_range("cuda_runtime", "cudaLaunchKernel", now, 5, correlation=launch))
        length = round(1000 * step_ms) - 100
        events.append(_range("kernel", kernel, now + 10, length, correlation=launch))
        wait = _range("cuda_runtime", "cudaDeviceSynchronize", now + 8, length + 4)
        events.append(wait)
        for read in range(reads):
            at = now + length + 20 + 10 * read
            events.append(_range("cpu_op", "aten::item", at, 8))
            events.append(_range("cuda_runtime", "cudaStreamSynchronize", at + 1, 5))
        now += length + 100
        events.append(_range("user_annotation", f"ProfilerStep#{number}", start, now - start))
    return _write(file, events, rank, ranks, gpu)


def steady(step_ms, steps=8):
    return [step_ms * (1 + 0.002 * (i * i % 5)) for i in range(steps)]


def _rank_events(is_late):
    events = []

    def launch(name, call, start, length, stream):
        correlation = len(events) + 1
        events.append(_range("cuda_runtime", "cudaLaunchKernel", call, 5, correlation=correlation))
        events.append(_range("kernel", name, start, length, stream, correlation=correlation))

    compute = 15_000 if is_late else 10_000
    for step in range(4):
        start = 1_000_000 + step * 17_000
        events.append(_range("user_annotation", f"ProfilerStep#{step}", start, 17_000))
        launch("nvjet_tst_128x128", start, start + 8, compute, 7)
        launch("ncclDevKernel_AllReduce", start + 10, start + 10 + compute, 16_980 - compute, 20)
        wait = ("cuda_runtime", "cudaDeviceSynchronize", start + 20, 16_975)
        events.append(_range(*wait, correlation=len(events) + 1))
    return events


def write_job(folder, ranks, late_rank=None):
    """Four steps of 17 ms. The late rank computes for 15 of them, and the others for 10."""
    for rank in range(ranks):
        _write(folder / f"rank{rank}.json", _rank_events(rank == late_rank), rank, ranks)
    return folder
