"""A one-line progress report on standard error."""

import sys
from time import monotonic
from typing import Self

_AUTO_DELAY = 10.0  # seconds of silence under verbose="auto"
_INTERVAL = 2.0


class Progress:
    """Count encoded texts: always (True), never (False), or once the wait is long ("auto")."""

    def __init__(self, total: int, verbose: bool | str) -> None:
        self.total, self.done, self.shown = total, 0, False
        self.start = monotonic()
        delay = _AUTO_DELAY if verbose == "auto" else 0.0 if verbose else float("inf")
        self.next_report = self.start + delay

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.shown:
            print(file=sys.stderr)

    def advance(self, count: int) -> None:
        self.done += count
        now = monotonic()
        if now >= self.next_report or (self.shown and self.done == self.total):
            line = f"\rTextEmbedder: {self.done}/{self.total} texts, {now - self.start:.0f} s"
            print(line, end="", file=sys.stderr, flush=True)
            self.shown, self.next_report = True, now + _INTERVAL
