"""The small job that `stepscope doctor` records. It prints what it finds as "name=value" lines.

It also runs in a Python that is too old for the hooks, so as to say so.
"""

import ctypes
import os
import platform
import sys


def say(name: str, value: object) -> None:
    print(name + "=" + " ".join(str(value).split()), flush=True)


def probe_driver() -> None:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return
    version = ctypes.c_int()
    driver.cuDriverGetVersion(ctypes.byref(version))
    say("driver_cuda", ".".join(map(str, (version.value // 1000, version.value % 1000 // 10))))
    say("driver_error", driver.cuInit(0))


def probe_cupti() -> None:
    with open("/proc/self/maps", errors="replace") as maps:
        paths = [line.split(None, 5)[-1].strip() for line in maps if "/libcupti" in line]
    say("cupti", os.environ.get("STEPSCOPE_CUPTI") or "".join(paths[:1]))


def probe_torch() -> None:
    import torch

    say("torch", torch.__version__)
    say("torch_cuda", torch.version.cuda or "")
    say("torch_hip", getattr(torch.version, "hip", None) or "")
    if torch.distributed.is_available() and torch.distributed.is_nccl_available():
        say("nccl", ".".join(map(str, torch.cuda.nccl.version())))
    probe_cupti()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    if device == "cuda":
        say("gpu", torch.cuda.get_device_name())
    model = torch.nn.Linear(4, 1).to(device)
    for _ in range(4):
        model(torch.ones(4, device=device)).sum().backward()
        if device == "cuda":
            torch.cuda._sleep(100000)


if __name__ == "__main__":
    say("python", platform.python_version())
    say("executable", sys.executable)
    probe_driver()
    try:
        probe_torch()
    except Exception as error:
        say("error", repr(error))
