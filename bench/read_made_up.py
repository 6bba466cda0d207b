"""Writes a made-up trace of any size, in the layout and order that PyTorch 2 writes.

A step has a loader wait, a copy, 400 operators that each launch a kernel, and an all-reduce.
"""

from __future__ import annotations

from pathlib import Path

OPERATORS = 400
# Stands for the step's number, which makes the leading digits of each time and id.
STEP = "@@@@@@"
HEADER = """
{
  "schemaVersion": 1,
  "deviceProperties": [{"id": 0, "name": "Made-up GPU", "totalGlobalMem": 85028372480,
    "computeMajor": 9, "computeMinor": 0, "numSms": 132}],
  "distributedInfo": {"backend": "nccl", "rank": 0, "world_size": 1},
  "baseTimeNanoseconds": 1790000000000000000,
  "traceEvents": ["""
FOOTER = """
  {
    "name": "Record Window End", "ph": "i", "s": "g", "pid": "", "tid": "", "ts": 1
  }
  ],
  "traceName": "made-up"
}"""
KERNEL_ARGUMENTS = """, "queued": 0, "device": 0, "context": 1,
      "stream": 7, "registers per thread": 32, "shared memory": 0,
      "blocks per SM": 3.878788, "warps per SM": 15.515152,
      "grid": [512, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 24"""


def event(category: str, name: str, start_us: int, duration_us: int, arguments: str = "") -> str:
    track = '"pid": 0, "tid": 7' if category in ("kernel", "gpu_memcpy") else '"pid": 81, "tid": 81'
    return f"""
  {{
    "ph": "X", "cat": "{category}", "name": "{name}", {track},
    "ts": 63{STEP}{start_us:05}.{start_us * 37 % 1000:03}, "dur": {duration_us}.125,
    "args": {{
      "External id": {STEP}{start_us % 1000:03}{arguments}
    }}
  }},"""


def launch(number: int, start_us: int, call: str, category: str, name: str) -> str:
    """The call, its work, and the flow between them."""
    correlation = f', "correlation": {STEP}{number:03}'
    flows = "".join(
        f"""
  {{
    "ph": "{phase}", "id": {STEP}{number:03}, "pid": 81, "tid": 81, "ts": 63{STEP}{start_us:05}.000,
    "cat": "ac2g", "name": "ac2g"
  }},"""
        for phase in "sf"
    )
    work = event(category, name, start_us + 20, 150, correlation + KERNEL_ARGUMENTS)
    return work + flows + event("cuda_runtime", call, start_us, 8, ', "cbid": 211' + correlation)


def step_templates() -> list[str]:
    """One step's operators, and its CUDA events. PyTorch writes all of the former first."""
    host = event("user_annotation", f"ProfilerStep#{STEP}", 0, 99_000)
    host += event("user_annotation", "enumerate(DataLoader)#_SingleProcess.__next__", 10, 9_000)
    cuda = launch(0, 9_500, "cudaMemcpyAsync", "gpu_memcpy", "Memcpy HtoD (Pinned -> Device)")
    for i in range(OPERATORS):
        start_us = 10_000 + 200 * i
        for depth, name in enumerate((f"aten::layer_{i % 40}", "aten::empty", "aten::mul")):
            numbers = f', "Record function id": 0, "Sequence number": {i}, "Ev Idx": {i}'
            host += event("cpu_op", name, start_us + 5 * depth, 60 - 15 * depth, numbers)
        kernel = (
            "void at::native::vectorized_elementwise_kernel<4, at::native::Functor"
            f"{i % 40}<float>, std::array<char*, 3ul> >(int, std::array<char*, 3ul>)"
        )
        cuda += launch(i + 1, start_us + 15, "cudaLaunchKernel", "kernel", kernel)
    all_reduce = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)"
    return [host, cuda + launch(OPERATORS + 1, 95_000, "cudaLaunchKernel", "kernel", all_reduce)]


def write_trace(path: Path, size_bytes: int) -> int:
    """Returns the size written, which is within a step of that asked for."""
    templates = [text.encode() for text in step_templates()]
    steps = round(size_bytes / sum(map(len, templates)))
    with path.open("wb") as file:
        file.write(HEADER.encode())
        for template in templates:
            for step in range(100_000, 100_000 + steps):
                file.write(template.replace(STEP.encode(), str(step).encode()))
        file.write(FOOTER.encode())
    return path.stat().st_size
