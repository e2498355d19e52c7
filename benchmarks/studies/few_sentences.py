"""Test accuracy from a few labelled sentences for each class, beside pooled MiniLM vectors.

    python -m benchmarks.studies.few_sentences DATA_FOLDER

A run adds whatever is missing from results/few_sentences.csv, and prints the table; without a
folder it only prints. Each draw takes the same sentences for both methods, and scores the same 500
test sentences. The peer is logistic regression on the mean token, at its defaults: so few rows
cannot tune it.
"""

import argparse
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from ..data import suites
from ..peers import text
from ..reports.markdown_table import markdown_table
from ..result_log import RESULTS, ResultLog
from . import ours
from .accuracy.contenders import CONTENDERS, Contender
from .accuracy.measuring import measure

SETS = list(suites.CATALOGUE.index[suites.CATALOGUE.suite == "text"])
COUNTS = [1, 4, 10, 32]  # sentences for each class, in steps of about three times
DRAWS = range(3)  # with so few sentences, the choice of them matters
TEST_ROWS = 500  # the encoder's time on these is most of a run's


def _untuned(data):
    pipeline = text.pooled(data, ours.MINILM)
    last_step, _ = pipeline.steps[-1]
    return pipeline.set_params(**{last_step: LogisticRegression()})


MODELS = {
    "sktransformer": Contender(CONTENDERS["MiniLM"].build),
    "pooled vectors": Contender(_untuned),
}


def subsample(data, count, draw):
    """The set with `count` training sentences of each class."""
    rng = np.random.default_rng(draw)
    by_class = [np.flatnonzero(data.y_train == label) for label in np.unique(data.y_train)]
    train = np.concatenate([rng.permutation(rows)[:count] for rows in by_class])
    test = np.random.default_rng(0).permutation(len(data.y_test))[:TEST_ROWS]
    return replace(
        data,
        X_train=data.X_train.iloc[train],
        y_train=data.y_train[train],
        X_test=data.X_test.iloc[test],
        y_test=data.y_test[test],
    )


def run(folder, set_names, log):
    for name, count, draw in product(set_names, COUNTS, DRAWS):
        row = {"dataset": name, "count": count, "draw": draw}
        if row in log:
            continue
        data = subsample(suites.load(folder, name), count, draw)
        for model, contender in MODELS.items():
            row[model] = round(measure(contender, data)["accuracy"], 1)
        log.add(row)


def report(path):
    means = pd.read_csv(path).groupby("count")[list(MODELS)].mean().T
    cells = means.assign(mean=means.mean(axis=1)).map("{:.1f}".format)
    print(markdown_table(["sentences for each class", *cells], cells.itertuples()))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?", help="the folder that holds the data")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--results", type=Path, default=RESULTS / "few_sentences.csv")
    options = parser.parse_args()
    log = ResultLog(options.results, key=("dataset", "count", "draw"))
    if options.folder:
        run(options.folder, options.sets, log)
    report(log.path)


if __name__ == "__main__":
    main()
