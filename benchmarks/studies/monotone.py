"""What ``monotonic_cst`` costs, with the signs that one would expect, beside CatBoost's.

python -m benchmarks.studies.monotone DATA_FOLDER   # rewrites the table in the manual
"""

import argparse
from dataclasses import replace
from functools import partial
from pathlib import Path

from ..data import suites
from ..peers import tables
from ..reports.markdown_table import markdown_table
from ..reports.pages import fill_tables, rewrite_page
from . import ours
from .accuracy.contenders import CONTENDERS
from .accuracy.measuring import measure

# For classes, toward the second of the sorted labels: a default, and a good credit.
SIGNS = {
    "credit_default": {"LIMIT_BAL": -1, "BILL_AMT1": 1} | {f"PAY_AMT{k}": -1 for k in range(1, 7)},
    "credit_g": {"duration": -1, "credit_amount": -1, "installment_commitment": -1, "age": 1},
    "concrete": {0: 1, 3: -1, 7: 1},  # cement, water and age
    "insurance": {"age": 1, "bmi": 1, "children": 1},
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the folder that holds the data")
    folder = parser.parse_args().folder
    free = replace(CONTENDERS["ours"], score=CONTENDERS["constant"].score)
    rows = []
    for name, signs in SIGNS.items():
        data = suites.load(folder, name)
        constrained = replace(free, build=partial(ours.build, monotonic_cst=signs))
        peer = replace(
            CONTENDERS["catboost"], build=partial(tables.catboost, monotone_constraints=signs)
        )
        ours_free, ours_constrained, theirs = (
            measure(one, data) for one in (free, constrained, peer)
        )
        ratios = [
            f"{ours_constrained['loss'] / ours_free['loss']:.3f}",
            f"{ours_constrained['loss'] / theirs['loss']:.3f}",
            f"{ours_constrained['seconds'] / ours_free['seconds']:.1f}",
        ]
        rows.append([name, *ratios])
    header = ["set", "loss over the free fit's", "over CatBoost's", "time over the free fit's"]
    table = markdown_table(header, rows)
    print(table)
    rewrite_page("benchmarks.md", lambda text: fill_tables(text, {"monotone": table}.get))


if __name__ == "__main__":
    main()
