"""What each kind of network and each training device is worth, on training rows alone.

    python examples/benchmarks/ablation.py DATA_FOLDER   # run whatever is missing
    python examples/benchmarks/ablation.py --report

Each variant is fitted with 8 networks. A real set's training part is cut into four stratified
folds: a large set is scored on one of them, and a set of under 500 rows on two. A generated set is
scored on 3,000 fresh rows.
"""

import argparse
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import data_sets
import numpy as np
import pandas as pd
from markdown_table import markdown_table
from result_log import ResultLog
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from synthetic_sets import GENERATORS

from sktransformer import OverparamTransformerClassifier, _fitting, _kinds, _presets
from sktransformer._training import ensemble
from sktransformer._training.augmentation import Augmentation
from sktransformer.preprocessing import SymbolEncoder

RESULTS = Path(__file__).resolve().parent / "results" / "ablation.csv"
SETS = ["digits", "racket_sports", "libras", "splice", "satimage", "poker_hand"]
SETS += ["spambase", *GENERATORS]


def with_kinds(change):
    return patch.object(_presets, "practical_kinds", lambda *a: change(_kinds.practical_kinds(*a)))


def with_settings(**settings):
    return with_kinds(lambda kinds: [kind | settings for kind in kinds])


def with_choice(**chosen):
    """As if the user had set these, even to a value that the classifier does not offer."""
    return patch.object(_fitting, "make_recipes", lambda c, p: _presets.make_recipes(c | chosen, p))


def without_kind(name):
    return with_kinds(lambda kinds: [kind for kind in kinds if kind["kind"] != name])


def equal_weights(outputs, labels, weights, total, equal_rows):
    return np.full(outputs.shape[1], total / outputs.shape[1])


# Each variant's patches and parameters.
VARIANTS = {
    "default": ([], {}),
    "no attention": ([with_choice(attention="none")], {}),
    "softmax attention": ([], {"attention": "softmax"}),
    "equal outer weights": ([patch.object(ensemble, "fit_outer_weights", equal_weights)], {}),
    "no augmentation": ([with_settings(augmentation=Augmentation())], {}),
    "no halving": ([with_settings(temperature=1.0)], {}),
    "no early stopping": ([], {"early_stopping": False}),
}
# A maximum in the read-out can select a token too. With a mean, that is left to attention.
MEAN = {"encoding": "linear", "readout": "mean"}
SELECTION = {"mean read-out": ([], MEAN), "mean, no attention": (VARIANTS["no attention"][0], MEAN)}


def splits(name, folder):
    if name in GENERATORS:
        generate, n = GENERATORS[name]
        X, y = generate(n + 3000, np.random.default_rng(1))
        return [(X[:n], y[:n], X[n:], y[n:])]
    data = data_sets.load(name, folder)
    X, y = data.X_train, data.y_train
    if data.form == "letters":
        X = np.stack(SymbolEncoder().fit_transform(X))
    folds = list(StratifiedKFold(4, shuffle=True, random_state=0).split(X, y))
    return [(X[fit], y[fit], X[rest], y[rest]) for fit, rest in folds[: 2 if len(y) < 500 else 1]]


def measure(parts, patches, parameters, n_jobs):
    scores = []
    with ExitStack() as stack:
        for change in patches:
            stack.enter_context(change)
        for X, y, X_held, y_held in parts:
            clf = OverparamTransformerClassifier(8, n_jobs=n_jobs, random_state=0, **parameters)
            proba = clf.fit(X, y).predict_proba(X_held)
            scores.append([clf.score(X_held, y_held), log_loss(y_held, proba, labels=clf.classes_)])
    return dict(zip(("accuracy", "log_loss"), np.mean(scores, axis=0).round(5), strict=True))


def run(folder, names, n_jobs):
    log = ResultLog(RESULTS, key=("set", "variant"))
    for name in names:
        parts = splits(name, folder)
        trial = OverparamTransformerClassifier(8, n_steps=1).fit(*parts[0][:2])
        kinds = dict.fromkeys(record["kind"] for record in trial.architectures_)
        extra = SELECTION if name == "pick_by_maximum" else {}
        removals = {f"without {kind}": ([without_kind(kind)], {}) for kind in kinds}
        for variant, (patches, parameters) in (VARIANTS | removals | extra).items():
            row = {"set": name, "variant": variant}
            if row not in log:
                row |= measure(parts, patches, parameters, n_jobs)
                log.add(row)
                print(*row.values(), flush=True)


def report():
    results = pd.read_csv(RESULTS)
    default = results[results.variant == "default"].set_index("set")
    rows = []
    for variant, own in results[~results.variant.isin(["default", *SELECTION])].groupby(
        "variant", sort=False
    ):
        own = own.set_index("set")
        points = 100 * (own.accuracy - default.accuracy).dropna()
        ratios = (own.log_loss / default.log_loss).dropna()
        mean_ratio = np.exp(np.log(ratios).mean())
        worst = f"{ratios.idxmax()}: {points[ratios.idxmax()]:+.1f}, {ratios.max() - 1:+.0%}"
        rows.append([variant, len(own), f"{points.mean():+.1f}", f"{mean_ratio - 1:+.0%}", worst])
    print(
        markdown_table(["variant", "sets", "accuracy", "log-loss", "worst set"], rows), end="\n\n"
    )
    attention = ["default", "softmax attention", "no attention"]
    table = 100 * results.pivot(index="set", columns="variant", values="accuracy")[attention]
    rows = [[name, *(f"{value:.1f}" for value in table.loc[name])] for name in default.index]
    print(markdown_table(["set", "hard-max", "softmax", "no attention"], rows))
    print(results[results.variant.isin(SELECTION)].to_string(index=False))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?", type=Path, help="the folder that holds the data")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--n-jobs", type=int, default=2)
    parser.add_argument("--report", action="store_true", help="report the results; fit nothing")
    arguments = parser.parse_args()
    if not arguments.report:
        if arguments.folder is None:
            parser.error("give the data folder, or --report")
        run(arguments.folder, arguments.sets, arguments.n_jobs)
    report()
