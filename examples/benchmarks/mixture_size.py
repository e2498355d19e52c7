"""Test accuracy and log-loss as the number of networks grows from 1 to 256.

    python examples/benchmarks/mixture_size.py DATA_FOLDER

Networks are added by warm starts, which give the same models as separate fits.
"""

import argparse
from pathlib import Path

import data_sets
import pandas as pd
from markdown_table import markdown_table
from result_log import ResultLog
from sklearn.metrics import log_loss

from sktransformer import OverparamTransformerClassifier

RESULTS = Path(__file__).resolve().parent / "results" / "mixture_size.csv"
SETS = ["digits", "libras", "spambase"]
SIZES = [2**power for power in range(9)]


def run(folder, n_jobs):
    log = ResultLog(RESULTS, key=("set", "n_networks"))
    for name in SETS:
        data = data_sets.load(name, folder)
        clf = OverparamTransformerClassifier(warm_start=True, n_jobs=n_jobs, random_state=0)
        for size in SIZES:
            row = {"set": name, "n_networks": size}
            if row not in log:
                clf.set_params(n_networks=size).fit(data.X_train, data.y_train)
                row["accuracy"] = round(clf.score(data.X_test, data.y_test), 5)
                row["log_loss"] = round(log_loss(data.y_test, clf.predict_proba(data.X_test)), 5)
                log.add(row)


def report():
    results = pd.read_csv(RESULTS).set_index(["n_networks", "set"])
    cells = results.apply(lambda row: f"{100 * row.accuracy:.1f} / {row.log_loss:.3f}", axis=1)
    print(markdown_table(["K", *SETS], [[size, *cells[size][SETS]] for size in SIZES]))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path, help="the folder that holds the data")
    parser.add_argument("--n-jobs", type=int, default=2)
    arguments = parser.parse_args()
    run(arguments.folder, arguments.n_jobs)
    report()
