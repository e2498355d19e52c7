"""A CSV file that grows by one result at a time, so that a benchmark resumes where it stopped."""

import csv
from pathlib import Path

RESULTS = Path(__file__).parent / "results"


class ResultLog:
    """Rows identified by the columns in `key`. Values are read back as strings."""

    def __init__(self, path, key):
        self.path = Path(path)
        self.key = key

    def __contains__(self, row):
        return self._identify(row) in self._read()

    def add(self, row):
        """Record `row`, in place of any with its key. Several processes may add new rows."""
        if row in self:
            self.forget(lambda old: self._identify(old) == self._identify(row))
        self._append([row])

    def forget(self, unwanted):
        """Remove the rows for which `unwanted(row)` is true."""
        rows = [row for row in self._read().values() if not unwanted(row)]
        self.path.unlink(missing_ok=True)
        if rows:
            self._append(rows)

    def _append(self, rows):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
            if not file.tell():
                writer.writeheader()
            writer.writerows(rows)

    def _identify(self, row):
        return tuple(str(row[column]) for column in self.key)

    def _read(self):
        if not self.path.exists():
            return {}
        with self.path.open(newline="") as file:
            return {self._identify(row): row for row in csv.DictReader(file)}
