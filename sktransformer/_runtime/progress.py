"""The progress bar, which also carries an interruption to running tasks."""

import sys
import threading
import time
from datetime import timedelta
from typing import Any

import numpy as np


class Progress:
    """Collects reports on ``n_parts`` equal pieces of work, and draws them after ``delay`` seconds.

    A copy sent to another process is silent; the caller reports those tasks as they return.
    """

    def __init__(self, n_parts: int = 0, verbose: bool = False, delay: float = 0.0) -> None:
        self._done, self._verbose = np.zeros(n_parts), verbose and n_parts > 0
        self._started, self._drawn, self._note, self._delay = time.monotonic(), -np.inf, "", delay
        self._closed, self._lock = False, threading.Lock()

    def __reduce__(self) -> tuple:
        return Progress, ()

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, error: type | None, *_: Any) -> None:
        self._closed = True
        if self._verbose and time.monotonic() - self._started >= self._delay:
            if error is None:
                self._done[:] = 1
            self._draw(end="\n")

    def check(self) -> None:
        """Stop the calling task if the fit has been abandoned: threads cannot be killed."""
        if self._closed:
            raise InterruptedError("The fit was abandoned.")

    def report(self, part: int, done: float, note: str = "") -> None:
        self.check()
        if self._verbose:
            with self._lock:
                self._done[part], self._note = done, note or self._note
                if time.monotonic() >= max(self._drawn + 0.2, self._started + self._delay):
                    self._draw(end="")

    def _draw(self, end: str) -> None:
        self._drawn = time.monotonic()
        done, spent = float(self._done.mean()), self._drawn - self._started
        left = timedelta(seconds=round(spent * (1 - done) / done)) if done else "?"
        bar, times = "#" * int(24 * done), f"{timedelta(seconds=round(spent))} spent, {left} left"
        line = f"[{bar:.<24}] {done:4.0%}  {self._note}  {times}"
        print(f"\r{line:<76}", end=end, file=sys.stderr, flush=True)
