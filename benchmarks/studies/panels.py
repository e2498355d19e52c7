"""Forecasts of panels, beside seasonal naive and LightGBM on lags.

python -m benchmarks.studies.panels DATA_FOLDER            # rewrites the table in the manual
python -m benchmarks.studies.panels DATA_FOLDER --develop  # on the training parts alone
python -m benchmarks.studies.panels DATA_FOLDER --growth   # ten times the series, and the length
"""

import argparse
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from sktransformer import OverparamTransformerRegressor

from ..data import panels
from ..peers import panels as peers
from ..reports.markdown_table import markdown_table
from ..reports.pages import fill_tables, rewrite_page

HEADER = [
    "panel",
    "error",
    "over seasonal naive's",
    "over LightGBM's",
    "`time_feature` alone, over seasonal naive's",
    "coverage",
    "seconds",
]


def fitted(frame, **parameters):
    """The model, and the processor seconds that its fit took."""
    model = OverparamTransformerRegressor(time_feature="date", random_state=0, **parameters)
    started = time.process_time()
    model.fit(frame.drop(columns="target"), frame["target"])
    return model, time.process_time() - started


def measure(panel):
    X = panel.test.drop(columns="target")
    model, seconds = fitted(panel.train, series_features=panel.keys, horizon=panel.horizon)
    error = panel.error(model.predict(X))
    naive = panel.error(peers.seasonal_naive(panel))
    lightgbm = panel.error(peers.lightgbm(panel))
    alone = panel.error(fitted(panel.train)[0].predict(X))
    coverage = 100 * panel.test["target"].between(*model.predict_interval(X).T).mean()
    return [error, error / naive, error / lightgbm, alone / naive, coverage, seconds]


def accuracy_table(folder, develop):
    rows = []
    ratios = []
    for name in panels.PANELS:
        panel = panels.load(folder, name)
        *errors, coverage, seconds = measure(panel.earlier() if develop else panel)
        ratios.append(errors[1:])
        rows.append([name, *(f"{one:.3f}" for one in errors), f"{coverage:.1f}", f"{seconds:.0f}"])
    rows.append(["geometric mean", "", *(f"{one:.3f}" for one in gmean(ratios)), "", ""])
    return markdown_table(HEADER, rows)


def growth_table():
    rows = []
    for n_series, length in (100, 250), (1000, 250), (100, 2500):
        dates = pd.date_range("2015-01-01", periods=length)
        index = pd.MultiIndex.from_product([range(n_series), dates], names=["series", "date"])
        walks = np.random.default_rng(0).normal(size=(n_series, length)).cumsum(axis=1)
        frame = index.to_frame(index=False).assign(target=walks.ravel())
        _, seconds = fitted(frame, series_features=["series"])
        tracemalloc.start()  # which slows a fit, so this is another, with few steps
        fitted(frame, series_features=["series"], n_steps=4)
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        rows.append(
            [f"{n_series:,} series of {length:,} days", f"{seconds:.0f}", f"{megabytes:.0f}"]
        )
    return markdown_table(["random walks", "fit, s", "peak memory, MB"], rows)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the folder that holds the data")
    parser.add_argument("--develop", action="store_true")
    parser.add_argument("--growth", action="store_true")
    arguments = parser.parse_args()
    name = "panel_growth" if arguments.growth else "panels"
    table = (
        growth_table() if arguments.growth else accuracy_table(arguments.folder, arguments.develop)
    )
    print(table)
    if not arguments.develop:
        rewrite_page("benchmarks.md", lambda text: fill_tables(text, {name: table}.get))


if __name__ == "__main__":
    main()
