"""Small PyTorch profiler traces of an imaginary job, for tests of the commands that read them."""

import json


def _range(category, name, start, length, **args):
    device = category == "kernel"
    place = {"pid": 0, "tid": 7} if device else {"pid": 100, "tid": 100}
    if device:
        args.update(device=0, stream=7)
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "ts": start,
        "dur": length,
        "args": args,
        **place,
    }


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
    trace = {
        "schemaVersion": 1,
        "deviceProperties": [{"id": 0, "name": gpu}],
        "distributedInfo": {"backend": "nccl", "rank": rank, "world_size": ranks},
        "traceEvents": events,
    }
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(trace))
    return file


def steady(step_ms, steps=8):
    return [step_ms * (1 + 0.002 * (i * i % 5)) for i in range(steps)]
