"""A CSV file that grows by one result at a time, so that a benchmark resumes where it stopped."""

import csv
from pathlib import Path


class ResultLog:
    """Rows identified by the columns in `key`. A later row replaces an earlier one of its key."""

    def __init__(self, path, key):
        self.path = Path(path)
        self.key = key

    def __contains__(self, row):
        return self._identify(row) in self._read()

    def add(self, row):
        """Record `row`. The file is replaced whole, so an interruption leaves it intact."""
        rows = self._read()
        rows[self._identify(row)] = row
        self.path.parent.mkdir(parents=True, exist_ok=True)
        partial = self.path.with_suffix(".partial")
        with partial.open("w", newline="") as file:
            writer = csv.DictWriter(file, list(row), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows.values())
        partial.replace(self.path)

    def _identify(self, row):
        return tuple(str(row[column]) for column in self.key)

    def _read(self):
        if not self.path.exists():
            return {}
        with self.path.open(newline="") as file:
            return {self._identify(row): row for row in csv.DictReader(file)}
