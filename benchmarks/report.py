"""Rewrite the manual's tables and pictures of accuracy from the results in this folder.

    python -m benchmarks.report

A page asks for a table by the lines ``<!-- table: NAME -->`` and ``<!-- end -->``, where NAME is a
function of `report_tables`. No data is needed.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from . import report_tables
from .markdown_table import markdown_table
from .report_results import load

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "doc" / name for name in ("benchmarks.md", "practical.md")]
_PLACE = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def with_tables(text):
    """The page with each of its tables as the results now give it."""
    results = load()

    def fill(match):
        table = getattr(report_tables, match[2])(results)
        cells = table.astype(object).map(_cell)
        header = [table.index.name or "", *table.columns]
        return f"{match[1]}\n{markdown_table(header, cells.itertuples())}\n\n{match[3]}"

    return _PLACE.sub(fill, text)


def _cell(value):
    if isinstance(value, str) or pd.isna(value):
        return "" if pd.isna(value) else value
    if isinstance(value, int | np.integer) or abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.{1 if abs(value) >= 10 else 3}f}"


def main():
    from .report_pictures import PICTURES

    for page in PAGES:
        page.write_text(with_tables(page.read_text(encoding="utf-8")), encoding="utf-8")
    for name, draw in PICTURES.items():
        draw(load()).savefig(ROOT / "doc" / "images" / f"{name}.png", dpi=110)


if __name__ == "__main__":
    main()
