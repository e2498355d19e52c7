"""The scaling study's results, as Markdown tables."""

import csv
import itertools

from .markdown_table import markdown_table
from .pages import fill_tables, rewrite_page


def report(results, titles):
    """Print a table for each part that has results. `titles` is by the name of the part."""
    with results.open(newline="") as file:
        rows = list(csv.DictReader(file))
    for part, title in titles.items():
        part_rows = [row for row in rows if row["part"] == part]
        if part_rows:
            print(f"\n{title}\n\n{_table(part_rows)}")
    machines = sorted({row["machine"] for row in rows})
    print("\n" + "\n".join(machines))


def rewrite_manual(results):
    """Put each part's table into its slot in performance.md."""
    with results.open(newline="") as file:
        rows = list(csv.DictReader(file))

    def table_named(part):
        part_rows = [row for row in rows if row["part"] == part]
        return _table(part_rows) if part_rows else None

    rewrite_page("performance.md", lambda text: fill_tables(text, table_named))


def _table(rows):
    """A line for each case, and a column for each measure."""
    cases = {}
    for row in rows:
        cells = cases.setdefault(row["case"], {})
        cells[row["measure"]] = _rounded(float(row["value"]))
    measures = list(dict.fromkeys(itertools.chain(*cases.values())))
    lines = []
    for case, cells in cases.items():
        lines.append([case, *(cells.get(measure, "") for measure in measures)])
    return markdown_table(["", *measures], lines)


def _rounded(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
