"""Five experiments to set beside the paper's bounds, for both presets.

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
from result_log import ResultLog
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from theory_studies import NETWORKS, PROBLEM, STUDIES, n_steps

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
    from sktransformer import OverparamTransformerClassifier

    return OverparamTransformerClassifier(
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
    networks = [model.network_weights(k) for k in range(len(model.outer_weights_))]
    return len(networks) + sum(np.size(array) for arrays in networks for array in arrays.values())


def measure(trial, seed):
    problem = PROBLEM | trial.problem
    X, y = make_hierarchical_classification(trial.n_rows, random_state=seed, **problem)
    X_test, _, posterior = make_hierarchical_classification(
        N_TEST_ROWS, return_posterior=True, random_state=TEST_SEED, **problem
    )
    model = build(trial, seed)
    start = time.perf_counter()
    model.fit(X, y)
    seconds = time.perf_counter() - start
    excess = excess_risk(posterior, model.predict(X_test))
    return {
        "n_rows": trial.n_rows,
        "n_parameters": count_parameters(model),
        "excess_risk": round(excess, 6),
        "test_error": round(excess + np.minimum(posterior, 1 - posterior).mean(), 6),
        "training_error": round(1 - model.score(X, y), 6),
        "fit_seconds": round(seconds, 3),
    }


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


if __name__ == "__main__":
    main()
