"""The progress bar, which also carries an interruption to running tasks."""

import sys
import threading
import time
from datetime import timedelta
from typing import Any

import numpy as np

REDRAW_SECONDS = 0.2  # at least, between drawings, so that reports cost next to nothing
LEAST_DONE = (
    0.25  # before this, compiling and the slowest parts would make an estimate far too long
)
BAR_WIDTH = 24  # characters, which leaves room on the line for a note and the times
LINE_WIDTH = 76  # a line is padded to this, to cover the one before, within 80 columns


class Progress:
    """Collects reports on ``n_parts`` equal pieces of work, and draws them after ``delay`` seconds.

    A copy sent to another process is silent; the caller reports those tasks as they return.
    """

    def __init__(self, n_parts: int = 0, verbose: bool = False, delay: float = 0.0) -> None:
        self._done = np.zeros(n_parts)  # the share of each part
        self._verbose = verbose and n_parts > 0
        self._delay = delay
        self._note = ""
        self._started_at = time.monotonic()
        self._drawn_at = -np.inf
        self._closed = False
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple:
        return Progress, ()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, error: type | None, *_: Any) -> None:
        self._closed = True
        if self._verbose and time.monotonic() - self._started_at >= self._delay:
            if error is None:
                self._done[:] = 1
            self._draw(end="\n")

    def check(self) -> None:
        """Stop the calling task if the fit has been abandoned: threads cannot be killed."""
        if self._closed:
            raise InterruptedError("The fit was abandoned.")

    def report(self, part: int, done: float, note: str = "") -> None:
        """Record the share of a part that is done. Without a note, the last one stays."""
        self.check()
        if not self._verbose:
            return
        with self._lock:
            self._done[part] = done
            if note:
                self._note = note
            due_at = max(self._drawn_at + REDRAW_SECONDS, self._started_at + self._delay)
            if time.monotonic() >= due_at:
                self._draw(end="")

    def _draw(self, end: str) -> None:
        self._drawn_at = time.monotonic()
        seconds = self._drawn_at - self._started_at
        done = float(self._done.mean())
        spent = timedelta(seconds=round(seconds))
        left = "?"
        if done >= LEAST_DONE:
            left = str(timedelta(seconds=round(seconds * (1 - done) / done)))
        bar = ("#" * int(BAR_WIDTH * done)).ljust(BAR_WIDTH, ".")
        line = f"[{bar}] {done:4.0%}  {self._note}  {spent} spent, {left} left"
        print("\r" + line.ljust(LINE_WIDTH), end=end, file=sys.stderr, flush=True)
