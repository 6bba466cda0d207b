"""Finds steps and validation in the calls that a training loop makes. It knows nothing of torch.

A step is one optimizer update with the batches that led to it. It ends where the next one's work
begins, so that logging after the update is still its own. That place is known only afterwards: at
the next batch, or with no loader at the next backward pass. Every call here therefore takes a mark
that was made earlier.

Several optimizers share a step until a new batch is fetched or one of them updates again.

Validation is forward passes that no backward pass follows, either of a module in evaluation mode,
or over the batches of another loader. A module that is evaluated in every step, such as a teacher,
is part of the step.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Callable

if TYPE_CHECKING:
    from .native import Mark


class _Stretch:
    """What has happened since the last backward pass."""

    start: Mark | None = None
    # Where the work begins that may still turn out to be training.
    batch_start: Mark | None = None
    batch_wait_ns = 0
    batch_has_forward = False
    loader = 0
    untrained_batches = 0
    untrained_loader = 0
    evaluation_end: Mark | None = None
    has_new_evaluation = False

    def begin_batch(self, at: Mark, loader: int) -> None:
        if self.batch_has_forward:
            self.untrained_batches += 1
            self.untrained_loader = self.loader
        if self.batch_has_forward or self.batch_start is None:
            self.batch_start, self.batch_wait_ns = at, 0
        self.start = self.start or at
        self.batch_has_forward, self.loader, self.evaluation_end = False, loader, None

    def holds_validation(self) -> bool:
        other_loader = self.untrained_loader not in (0, self.loader)
        return self.has_new_evaluation or (other_loader and self.untrained_batches > 1)


class StepFinder:
    def __init__(
        self,
        on_step: Callable[[Mark, Mark, int], None],
        on_validation: Callable[[Mark, Mark], None],
    ) -> None:
        """`on_step` is given the step's start, its end, and its time waiting for batches."""
        self._on_step = on_step
        self._on_validation = on_validation
        self._start: Mark | None = None
        self._wait_ns = 0
        self._has_backward = False
        self._stretch = _Stretch()
        self._evaluated: set[int] = set()
        self._evaluated_in_last_step: set[int] = set()
        # The optimizers that have updated in this step, and those that are expected to.
        self._updated: set[int] = set()
        self._expected: set[int] = set()
        self._update_end: Mark | None = None
        self._forward_after_update: Mark | None = None
        self._backward_after_update = False

    def wants_forward_mark(self) -> bool:
        """Whether a forward pass that starts now may turn out to start a step."""
        return self._stretch.batch_start is None or (
            bool(self._updated) and self._forward_after_update is None
        )

    def optimizer_made(self, optimizer: int) -> None:
        self._expected.add(optimizer)

    def epoch_started(self, at: Mark, loader: int) -> None:
        if self._start is None:
            self._stretch = _Stretch()
        self.batch_arrived(at, 0, loader)

    def batch_arrived(self, asked: Mark, wait_ns: int, loader: int) -> None:
        if self._updated and self._stretch.has_new_evaluation and self._forward_after_update:
            self._finish_step(self._forward_after_update)
        elif self._updated:
            self._finish_step(asked)
            self._stretch = _Stretch()
        self._stretch.begin_batch(asked, loader)
        self._stretch.batch_wait_ns += wait_ns
        self._wait_ns += wait_ns

    def loader_ended(self, at: Mark, wait_ns: int) -> None:
        self._wait_ns += wait_ns
        if self._stretch.batch_has_forward and not self._updated:
            self._stretch.begin_batch(at, self._stretch.loader)
            self._stretch.untrained_batches += 1

    def forward_started(self, at: Mark, learns: bool) -> None:
        stretch = self._stretch
        if self._updated and self._forward_after_update is None:
            self._forward_after_update = at
        if learns and stretch.evaluation_end:
            stretch.batch_start, stretch.batch_wait_ns = stretch.evaluation_end, 0
            stretch.evaluation_end = None
        stretch.batch_start = stretch.batch_start or at
        stretch.start = stretch.start or at
        stretch.batch_has_forward = True

    def evaluation_ended(self, at: Mark, module: int) -> None:
        self._evaluated.add(module)
        if module not in self._evaluated_in_last_step and self._start is not None:
            self._stretch.has_new_evaluation = True
            self._stretch.evaluation_end = at

    def backward_started(self, at: Mark) -> None:
        if self._update_end and self._updated and self._updated >= self._expected:
            self._finish_step(self._forward_after_update or self._update_end)
        stretch, self._stretch = self._stretch, _Stretch()
        resumed = stretch.evaluation_end or stretch.batch_start or at
        if self._start is None:
            self._start, self._wait_ns = resumed, stretch.batch_wait_ns
        elif stretch.holds_validation():
            began = stretch.start if self._has_backward and stretch.start else self._start
            self._on_validation(began, resumed)
            self._start, self._wait_ns = resumed, stretch.batch_wait_ns
        self._has_backward = True
        self._backward_after_update = bool(self._updated)

    def updated(self, at: Mark, optimizer: int) -> None:
        if optimizer in self._updated and self._backward_after_update and self._update_end:
            self._expected = set(self._updated)
            self._finish_step(self._forward_after_update or self._update_end)
            self._has_backward = True
        if self._start is None:
            self._start = self._stretch.batch_start or at
        if not self._updated:
            self._evaluated_in_last_step.clear()
        self._updated.add(optimizer)
        self._expected.add(optimizer)
        self._update_end, self._forward_after_update = at, None
        self._backward_after_update = False
        self._evaluated_in_last_step |= self._evaluated
        self._evaluated.clear()
        self._stretch = _Stretch()

    def job_ended(self) -> None:
        if self._updated and self._update_end:
            self._finish_step(self._update_end)

    def _finish_step(self, end: Mark) -> None:
        start, wait_ns = self._start, self._wait_ns
        self._start, self._wait_ns, self._has_backward = end, 0, False
        self._updated = set()
        if start is not None:
            self._on_step(start, end, wait_ns)
