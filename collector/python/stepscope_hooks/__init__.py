"""Watches a PyTorch job from inside. Nothing more is loaded until the job imports torch."""

from __future__ import annotations

from .imports import when_imported


def install() -> None:
    when_imported("torch", _attach)


def _attach(_torch: object) -> None:
    try:
        from .attach import attach
    except (ImportError, OSError, AttributeError) as error:
        # With no library there is no recording in which to say so.
        import sys

        print(f"stepscope: this process is not recorded: {error}", file=sys.stderr)
    else:
        attach()
