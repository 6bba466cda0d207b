"""The viewer's frame times at 1920x1080, with software rendering, on made-up jobs."""

from __future__ import annotations

import statistics
import subprocess
from collections import defaultdict

from bench.process import READ_TRACE, verdict

GUI_FRAMES = READ_TRACE.with_name("gui_frames")
EVENTS = 10_000_000
FRAME_MS = 16

# By what was done, then by how much time was on screen.
Frames = dict[str, dict[str, list[float]]]


def slow_frame_ms(times_ms: list[float]) -> float:
    """The 95th percentile, which one interruption by the system does not set."""
    return statistics.quantiles(times_ms, n=20, method="inclusive")[-1]


def measure(ranks: int, events: int) -> Frames:
    command = [str(GUI_FRAMES), str(ranks), str(events)]
    frames: Frames = defaultdict(dict)
    for line in subprocess.run(
        command, stdout=subprocess.PIPE, text=True, check=True
    ).stdout.splitlines():
        action, span, words = line.split("\t")
        frames[action][span] = [float(time) for time in words.split()]
    once = ", ".join(f"{name} {time[0] / 1e3:.2f} s" for name, time in frames.pop("once").items())
    print(f"{events:,} events on {ranks} ranks: {once}")
    for action, spans in frames.items():
        span, times = max(spans.items(), key=lambda entry: slow_frame_ms(entry[1]))
        print(
            f"  {action:15} at its slowest zoom ({span:>10}):"
            f" median {statistics.median(times):5.1f} ms,"
            f" 95th percentile {slow_frame_ms(times):5.1f} ms",
            flush=True,
        )
    return frames


def slowest_ms(frames: Frames) -> float:
    return max(slow_frame_ms(times) for spans in frames.values() for times in spans.values())


def scrolling_ms(frames: Frames) -> float:
    return statistics.median(frames["scroll, open"]["everything"])


def main() -> None:
    small = measure(8, EVENTS // 100)
    one, eight, more, many = (measure(ranks, EVENTS) for ranks in (1, 8, 48, 1024))
    for label, runs in (("10 million events", (one, eight, more)), ("1,024 ranks", (many,))):
        slowest = max(slowest_ms(frames) for frames in runs)
        print(
            f"{label}: {slowest:.1f} ms a frame, against {FRAME_MS}: {verdict(slowest < FRAME_MS)}"
        )
    print(f"100 times the events: {slowest_ms(eight) / slowest_ms(small):.2f} times the frame")
    scrolling = scrolling_ms(many) / scrolling_ms(eight)
    print(f"128 times the ranks: {scrolling:.2f} times the frame, scrolling")


if __name__ == "__main__":
    main()
