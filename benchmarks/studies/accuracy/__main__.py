"""Loss, accuracy and cost of our estimators and their peers, on the sets of catalogue.csv.

    python -m benchmarks.studies.accuracy DATA_FOLDER --suites tables --models ours catboost
    python -m benchmarks.studies.accuracy DATA_FOLDER --sets heart concrete --develop --redo

A run adds whatever is missing from results/accuracy.csv; ``python -m benchmarks.reports`` prints the
tables. Choose defaults with --develop, which splits the training parts and writes to a file of its
own. Test parts are only for reporting. Times are processor seconds on one thread, after compiling.
"""

import argparse
import json
import warnings
from itertools import product
from pathlib import Path

import numpy as np

from ...data import suites
from ...result_log import RESULTS, ResultLog
from .contenders import CONTENDERS, OURS
from .measuring import measure

# On these suites our variants differ less than seeds do, so each figure is a mean over several.
NOISY_SUITES, N_SEEDS = ("series", "histories"), 3


def run(options, log):
    catalogue = suites.CATALOGUE
    for name in options.sets or catalogue.index[catalogue.suite.isin(options.suites)]:
        missing = [
            m for m in options.models if options.redo or {"set": name, "model": m} not in log
        ]
        data = suites.load(options.folder, name) if missing else None
        for model in (model for model in missing if CONTENDERS[model].applies(data)):
            splits = suites.development_splits(data) if options.develop else [data]
            seeds = range(N_SEEDS if data.suite in NOISY_SUITES and model in OURS else 1)
            found = [measure(CONTENDERS[model], *pair) for pair in product(splits, seeds)]
            means = {
                key: float(f"{np.mean([figures.get(key, 0) for figures in found]):.6g}")
                for key in dict.fromkeys(key for figures in found for key in figures)
            }
            row = {"set": name, "model": model}
            row |= {key: means.pop(key, "") for key in ("loss", "accuracy", "seconds")}
            log.add(row | {"details": json.dumps(means, separators=(",", ":"))})
            print(*row.values(), means, flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the folder that holds the data")
    parser.add_argument("--suites", nargs="+", choices=suites.SUITES, default=suites.SUITES)
    parser.add_argument("--sets", nargs="+", choices=list(suites.CATALOGUE.index), metavar="NAME")
    parser.add_argument("--models", nargs="+", choices=CONTENDERS, default=["ours"])
    parser.add_argument("--develop", action="store_true", help="never touch the test parts")
    parser.add_argument("--redo", action="store_true", help="replace results already recorded")
    parser.add_argument("--results", type=Path, help="another file to write to")
    options = parser.parse_args()
    path = options.results or RESULTS / ("develop.csv" if options.develop else "accuracy.csv")
    warnings.simplefilter("ignore", UserWarning)
    run(options, ResultLog(path, key=("set", "model")))


if __name__ == "__main__":
    main()
