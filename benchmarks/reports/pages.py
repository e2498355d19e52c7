"""Putting tables into the manual's pages.

A page asks for a table by the lines ``<!-- table: NAME -->`` and ``<!-- end -->``.
"""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from . import tables
from .markdown_table import markdown_table
from .recorded import load

DOC = Path(__file__).parents[2] / "doc"
_TABLE_SLOT = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def rewrite_page(name, rewrite):
    """Replace the text of a page by ``rewrite(text)``."""
    page = DOC / name
    page.write_text(rewrite(page.read_text(encoding="utf-8")), encoding="utf-8")


def fill_tables(text, table_named):
    """Put ``table_named(NAME)`` into each slot. Where that is None, the slot stays as it is."""

    def fill(match):
        opening, name, closing = match.groups()
        table = table_named(name)
        if table is None:
            return match[0]
        return f"{opening}\n{table}\n\n{closing}"

    return _TABLE_SLOT.sub(fill, text)


def with_tables(text):
    """The page with its tables of accuracy up to date. A NAME is a function of `tables`."""
    results = load()

    def table_named(name):
        if not hasattr(tables, name):  # a study writes it
            return None
        table = getattr(tables, name)(results)
        header = [table.index.name or "", *table.columns]
        cells = table.astype(object).map(_cell)
        return markdown_table(header, cells.itertuples())

    return fill_tables(text, table_named)


def _cell(value):
    if isinstance(value, str):
        return value
    if pd.isna(value):
        return ""
    if isinstance(value, int | np.integer) or abs(value) >= 1000:
        return f"{value:,.0f}"
    if abs(value) >= 10:
        return f"{value:.1f}"
    return f"{value:.3f}"
