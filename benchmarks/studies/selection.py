"""What each kind of network, and each constant of the outer weights, is worth.

    python -m benchmarks.studies.selection DATA_FOLDER --suites tables regression

It uses splits of the training parts alone. Each split is fitted once. The outer weights are then
solved again from the same held-out answers, without one kind or with one constant changed, and the
cross-fitted networks are scored on the rest of the split. That takes the package's internals. The
accuracy study's "without KIND" refits through public parameters, at the cost of a fit for each.
"""

import argparse
import warnings
from collections import defaultdict
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import numpy as np

from sktransformer._base import fitted_model
from sktransformer._selection import outer_weights
from sktransformer._selection.cross_fitting import Trainer

from ..data import suites
from ..data.splits import development_splits
from ..reports import tables
from ..result_log import RESULTS, ResultLog
from . import ours

CHANGES = [
    ("SHARES_ROWS", 0),
    ("SHARES_ROWS", 30),
    ("SHARES_ROWS", 1000),
    ("TOTAL_ROWS", 0),
    ("TOTAL_ROWS", 100),
    ("LEAST_SHARE", 0),
    ("LEAST_SHARE", 0.1),
]


def cross_fitted(data):
    """A fit that keeps every kind, with what its outer weights were solved from."""
    seen = {}
    cross_fit = Trainer.cross_fit

    def recording(trainer):
        seen["fits"] = cross_fit(trainer)
        seen["held_out"] = trainer._splits.held_out
        seen["objective"] = trainer._problem.objective
        return seen["fits"]

    model = ours.build(data, store_rows=True)
    with patch.object(Trainer, "cross_fit", recording):
        ours.fit(model, data)
    return model, seen["fits"], seen["held_out"], seen["objective"]


def measure(data):
    """The loss and the accuracy of each variant, by its name."""
    model, fits, held_out, objective = cross_fitted(data)
    fitted = fitted_model(ours.mixture_of(model))
    X = model[:-1].transform(data.X_test) if hasattr(model, "steps") else data.X_test
    reader = fitted.transform.read(X, "the model")
    rows = fitted.transform.rows(reader, slice(0, len(reader)))
    targets = fitted.task.code(data.y_test, len(reader), "y")
    outputs = np.array(
        [np.mean([objective.outputs(one, rows) for one in fit.networks], axis=0) for fit in fits]
    )
    answers = np.array([fit.answers for fit in fits])
    varies = np.array([fit.results[0].network.varies for fit in fits])
    kinds = np.array([fit.recipe.kind for fit in fits])

    def figures(is_kept):
        w = outer_weights.solve_outer_weights(
            objective.loss, answers[is_kept], held_out, varies[is_kept], len(fits), is_timed=False
        )
        scores = np.tensordot(w, outputs[is_kept], 1)
        loss = objective.loss.values(scores, targets).mean()
        if data.is_regression:
            return np.sqrt(loss), np.nan
        return loss, 100 * np.mean(fitted.task.decode(scores) == data.y_test)

    everything = np.ones(len(fits), bool)
    variants = {"all": figures(everything)}
    for kind in dict.fromkeys(kinds):
        variants[f"without {kind}"] = figures(kinds != kind)
    for name, value in CHANGES:
        with patch.object(outer_weights, name, value):
            variants[f"{name} = {value}"] = figures(everything)
    return variants


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the folder that holds the data")
    parser.add_argument("--suites", nargs="+", choices=suites.SUITES, default=suites.SUITES)
    parser.add_argument("--max-splits", type=int, default=2, metavar="N")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    log = ResultLog(RESULTS / "selection.csv", key=("set", "variant"))
    catalogue = suites.CATALOGUE
    # By time, the cross-fitted networks are not the ones that are served.
    is_chosen = catalogue.suite.isin(options.suites) & (catalogue.split != "time")
    for name in catalogue.index[is_chosen]:
        if {"set": name, "variant": "all"} in log:
            continue
        data = suites.load(options.folder, name)
        by_variant = defaultdict(list)
        for split in islice(development_splits(data), options.max_splits):
            for variant, figures in measure(split).items():
                by_variant[variant].append(figures)
        for variant, figures in by_variant.items():
            if len(figures) == len(by_variant["all"]):  # else only some splits tried the kind
                loss, accuracy = np.mean(figures, axis=0)
                row = {"loss": f"{loss:.6g}", "accuracy": f"{accuracy:.4g}"}
                log.add({"set": name, "variant": variant} | row)
        print(name, flush=True)
    for table in tables.worth(), tables.constants():
        print(table.round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
