"""Experiments to set beside the paper's bounds, for both presets.

    python examples/benchmarks/theory.py                    # run what is missing, then report
    python examples/benchmarks/theory.py --studies rate --redo
    python examples/benchmarks/theory.py --report           # tables and plots only

All use one hierarchical problem. A seed chooses the training rows and the starting weights, and
risks are computed from the true posterior on 10,000 other rows. The networks are small, and their
sizes and step counts are this script's: the theorem's own constants are not used.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from result_log import ResultLog
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from theory_studies import NETWORKS, PROBLEM, STUDIES, n_steps

from sktransformer import OverparamTransformerClassifier, OverparamTransformerRegressor
from sktransformer.datasets import make_hierarchical_classification
from sktransformer.metrics import excess_risk

HERE = Path(__file__).resolve().parent
N_TEST_ROWS = 10_000
TEST_SEED = 2**31  # apart from the training seeds


def build(trial, seed):
    if trial.model == "neighbours":
        return GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 3, 7, 15, 31, 63]})
    if trial.model == "mlp":
        return MLPClassifier(
            learning_rate_init=0.01,
            max_iter=1000,
            early_stopping=True,
            n_iter_no_change=30,
            random_state=seed,
        )
    if trial.model == "defaults":
        return OverparamTransformerClassifier(
            preset="paper", token_dim=PROBLEM["token_dim"], random_state=seed, **trial.parameters
        )
    is_regression = trial.variant == "regression"
    return (OverparamTransformerRegressor if is_regression else OverparamTransformerClassifier)(
        preset=trial.model,
        token_dim=PROBLEM["token_dim"],
        n_steps=n_steps(trial),
        random_state=seed,
        **NETWORKS[trial.model] | trial.parameters,
    )


def count_parameters(model):
    """The inner and outer weights of a fitted mixture; nothing for the other models."""
    if not hasattr(model, "outer_weights_"):
        return ""
    sizes = [
        sum(map(np.size, model.network_weights(k).values()))
        for k in range(min(model.n_networks, 64))
    ]
    return round(model.n_networks * (1 + np.mean(sizes)))


def measure(trial, seed):
    problem = PROBLEM | trial.problem
    X, y = make_hierarchical_classification(trial.n_rows, random_state=seed, **problem)
    X_test, y_test, posterior = make_hierarchical_classification(
        N_TEST_ROWS, return_posterior=True, random_state=TEST_SEED, **problem
    )
    model = build(trial, seed)
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    row = {"n_rows": trial.n_rows, "n_parameters": count_parameters(model)}
    row |= {"n_in_use": np.count_nonzero(getattr(model, "outer_weights_", 0))}
    if trial.variant == "regression":  # the excess of the squared error is the squared L2 distance
        errors = [np.mean((model.predict(X_test) - posterior) ** 2), *[np.nan] * 4]
    else:
        excess = excess_risk(posterior, model.predict(X_test))
        errors = [
            excess,
            excess + np.minimum(posterior, 1 - posterior).mean(),
            1 - model.score(X, y),
        ]
        errors += [
            log_loss(y_test, model.predict_proba(X_test)),
            log_loss(y, model.predict_proba(X)),
        ]
    names = "excess_risk", "test_error", "training_error", "test_loss", "training_loss"
    return (
        row
        | dict(zip(names, np.round(errors, 6), strict=True))
        | {"fit_seconds": round(seconds, 3)}
    )


def draw_path(path):
    """How w leaves 1 / K, among networks that cannot move."""
    X, y = make_hierarchical_classification(500, random_state=0, **PROBLEM)
    model = OverparamTransformerClassifier(
        1024, preset="paper", token_dim=PROBLEM["token_dim"], radius=0, random_state=0
    ).fit(X, y)
    figure = Figure(figsize=(9.2, 3.6), layout="constrained")
    weights, counts = figure.subplots(1, 2)
    weights.plot(model.outer_weights_path_[:, model.outer_weights_path_.any(axis=0)], lw=0.7)
    counts.semilogy(np.count_nonzero(model.outer_weights_path_, axis=1))
    weights.set(xlabel="step", ylabel="outer weight of each network")
    counts.set(xlabel="step", ylabel="networks with weight")
    figure.savefig(path, dpi=130)


def run(arguments):
    log = ResultLog(arguments.results, key=("study", "model", "variant", "value", "seed"))
    for study in arguments.studies:
        for seed in arguments.seeds:
            for trial in STUDIES[study]():
                row = {
                    "study": study,
                    "model": trial.model,
                    "variant": trial.variant,
                    "value": trial.value,
                    "seed": seed,
                }
                if arguments.redo or row not in log:
                    row |= measure(trial, seed)
                    log.add(row)
                    print(*(f"{column}={value}" for column, value in row.items()), flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--redo", action="store_true", help="replace results already recorded")
    parser.add_argument("--report", action="store_true", help="report the results; fit nothing")
    parser.add_argument("--results", type=Path, default=HERE / "results" / "theory.csv")
    parser.add_argument("--images", type=Path, default=HERE / "../../doc/images")
    arguments = parser.parse_args()
    if not arguments.report:
        run(arguments)
    from theory_report import report

    report(arguments.results, arguments.images, arguments.studies, arguments.seeds)
    if "regime" in arguments.studies:
        draw_path(arguments.images / "theory_path.png")


if __name__ == "__main__":
    main()
