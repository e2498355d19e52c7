"""Loss, accuracy and cost of our estimators and their peers, on the sets of data/catalogue.csv.

    python -m benchmarks.studies.accuracy DATA_FOLDER --suites tables --models ours catboost
    python -m benchmarks.studies.accuracy DATA_FOLDER --sets heart concrete --develop --redo

A run adds whatever is missing from results/accuracy.csv; ``python -m benchmarks.reports`` writes
the tables. Choose defaults with --develop, which splits the training parts and writes to a file of
its own. Test parts are only for reporting. Times are processor seconds on one thread, after
compiling. "peak MB" is how far a fit raised this process's resident memory, and needs Linux.
"""

import argparse
import json
import warnings
from itertools import islice
from pathlib import Path

from ...data import suites
from ...data.splits import development_splits
from ...result_log import RESULTS, ResultLog
from .contenders import CONTENDERS, OURS
from .measuring import mean_figures, measure

# On these suites our variants differ less than seeds do, so each figure is a mean over several.
NOISY_SUITES = ("series", "histories")
N_SEEDS = 3
MAIN_FIGURES = ("loss", "accuracy", "seconds")  # these have columns; the rest go into "details"


def run(options, log):
    catalogue = suites.CATALOGUE
    set_names = options.sets or catalogue.index[catalogue.suite.isin(options.suites)]
    for set_name in set_names:
        models = options.models
        if not options.redo:
            models = [model for model in models if {"set": set_name, "model": model} not in log]
        if not models:
            continue
        splits = _load_splits(set_name, options)
        for model in models:
            # A mean over only some of the splits could not be compared with the other models'.
            if all(CONTENDERS[model].applies(split) for split in splits):
                _record(log, set_name, model, _measure_splits(model, splits))


def _load_splits(set_name, options):
    data = suites.load(options.folder, set_name)
    if not options.develop:
        return [data]
    return list(islice(development_splits(data), options.max_splits))


def _measure_splits(model, splits):
    is_noisy = splits[0].suite in NOISY_SUITES and model in OURS
    seeds = range(N_SEEDS) if is_noisy else [0]
    fits = [measure(CONTENDERS[model], split, seed) for split in splits for seed in seeds]
    return mean_figures(fits)


def _record(log, set_name, model, figures):
    row = {"set": set_name, "model": model}
    row |= {name: figures.get(name, "") for name in MAIN_FIGURES}
    details = {name: value for name, value in figures.items() if name not in MAIN_FIGURES}
    log.add(row | {"details": json.dumps(details, separators=(",", ":"))})
    print(*row.values(), details, flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the folder that holds the data")
    parser.add_argument("--suites", nargs="+", choices=suites.SUITES, default=suites.SUITES)
    parser.add_argument("--sets", nargs="+", choices=list(suites.CATALOGUE.index), metavar="NAME")
    parser.add_argument("--models", nargs="+", choices=CONTENDERS, default=["ours"])
    parser.add_argument("--develop", action="store_true", help="never touch the test parts")
    parser.add_argument(
        "--max-splits", type=int, metavar="N", help="with --develop: only the first N splits"
    )
    parser.add_argument("--redo", action="store_true", help="replace results already recorded")
    parser.add_argument("--results", type=Path, help="another file to write to")
    options = parser.parse_args()
    if options.max_splits is not None:
        if not options.develop:
            parser.error("--max-splits needs --develop, since a set has only one test part")
        if options.max_splits < 1:
            parser.error(f"--max-splits must be at least 1, got {options.max_splits}")
    path = options.results or RESULTS / ("develop.csv" if options.develop else "accuracy.csv")
    warnings.simplefilter("ignore", UserWarning)
    run(options, ResultLog(path, key=("set", "model")))


if __name__ == "__main__":
    main()
