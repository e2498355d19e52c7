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
COUNTS, DRAWS, TEST_ROWS = [1, 4, 10, 32], range(3), 500


def _untuned(data):
    pipeline = text.pooled(data, ours.MINILM)
    return pipeline.set_params(**{pipeline.steps[-1][0]: LogisticRegression()})


MODELS = {
    "sktransformer": Contender(CONTENDERS["MiniLM"].build),
    "pooled vectors": Contender(_untuned),
}


def few(data, count, draw):
    """The set with `count` training sentences of each class."""
    rng, y = np.random.default_rng(draw), data.y_train
    rows = np.concatenate([rng.permutation(np.flatnonzero(y == c))[:count] for c in np.unique(y)])
    test = np.random.default_rng(0).permutation(len(data.y_test))[:TEST_ROWS]
    data = replace(data, X_train=data.X_train.iloc[rows], y_train=y[rows])
    return replace(data, X_test=data.X_test.iloc[test], y_test=data.y_test[test])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?", help="the folder that holds the data")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--results", type=Path, default=RESULTS / "few_sentences.csv")
    options = parser.parse_args()
    log = ResultLog(options.results, key=("dataset", "count", "draw"))
    for name, count, draw in product(options.sets, COUNTS, DRAWS) if options.folder else ():
        if (row := {"dataset": name, "count": count, "draw": draw}) not in log:
            data = few(suites.load(options.folder, name), count, draw)
            found = {key: measure(model, data)["accuracy"] for key, model in MODELS.items()}
            log.add(row | {key: round(accuracy, 1) for key, accuracy in found.items()})
    means = pd.read_csv(log.path).groupby("count")[list(MODELS)].mean().T
    cells = means.assign(mean=means.mean(axis=1)).map("{:.1f}".format)
    print(markdown_table(["sentences for each class", *cells], cells.itertuples()))


if __name__ == "__main__":
    main()
