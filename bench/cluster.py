"""One machine analyzes 1,024 made-up ranks of 25,000 events each, from traces and from digests."""

from __future__ import annotations

import gzip
import subprocess
import tempfile
from pathlib import Path

from bench.process import STEPSCOPE, run_once, verdict
from bench.read_made_up import FOOTER, HEADER, STEP, step_templates

RANKS = 1024
EVENTS = 25_000
MOST_SECONDS = 30
MOST_BYTES = 4e9


def write_ranks(folder: Path, ranks: int) -> None:
    """The ranks differ only in their headers, so the rest is compressed once."""
    templates = step_templates()
    steps = -(-EVENTS // sum(text.count('"ph": "X"') for text in templates))
    numbers = [str(step) for step in range(100_000, 100_000 + steps)]
    events = "".join(text.replace(STEP, number) for text in templates for number in numbers)
    body = gzip.compress((events + FOOTER).encode())
    folder.mkdir()
    for rank in range(ranks):
        header = HEADER.replace(
            '"rank": 0, "world_size": 1', f'"rank": {rank}, "world_size": {ranks}'
        )
        (folder / f"rank{rank}.json.gz").write_bytes(gzip.compress(header.encode()) + body)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        few, traces, digests, report = (
            Path(scratch, name) for name in ("few", "all", "d", "report")
        )
        write_ranks(few, RANKS // 8)
        write_ranks(traces, RANKS)
        eighth = run_once([STEPSCOPE, "analyze", few])
        whole = run_once([STEPSCOPE, "analyze", traces, "-o", report])
        met = whole.seconds < MOST_SECONDS and whole.peak_bytes < MOST_BYTES
        print(
            f"{RANKS} ranks of {EVENTS} events: {whole.seconds:.1f} s, "
            f"{whole.peak_bytes / 1e9:.2f} GB, {len(report.read_text().splitlines())} lines "
            f"(under {MOST_SECONDS} s and {MOST_BYTES / 1e9:.0f} GB: {verdict(met)})"
        )
        print(
            f"8 times the ranks: {whole.seconds / eighth.seconds:.1f} times the time, "
            f"{whole.peak_bytes / eighth.peak_bytes:.1f} times the memory"
        )
        subprocess.run(
            [STEPSCOPE, "digest", traces, "-o", digests], check=True, capture_output=True
        )
        joined = run_once([STEPSCOPE, "analyze", digests])
        size = sum(file.stat().st_size for file in digests.iterdir())
        print(f"from {size / 1e6:.0f} MB of digests: {joined.seconds:.1f} s")


if __name__ == "__main__":
    main()
