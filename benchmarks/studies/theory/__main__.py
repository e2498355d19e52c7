"""Experiments to set beside the paper's bounds.

    python -m benchmarks.studies.theory                    # run what is missing, then report
    python -m benchmarks.studies.theory --studies rate --redo
    python -m benchmarks.studies.theory --report           # only rewrite doc/theory.md

`experiments` says what is fitted. A seed chooses the training rows and the starting weights.
"""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from ...reports.theory import report
from ...result_log import RESULTS, ResultLog
from .experiments import FIGURES, STUDIES


def run(options):
    log = ResultLog(options.results, key=("study", "variant", "value", "seed"))
    for study in options.studies:
        trials, measure = STUDIES[study]
        for seed in options.seeds:
            for variant, value in trials:
                row = {"study": study, "variant": variant, "value": value, "seed": seed}
                if row in log and not options.redo:
                    continue
                figures = measure(variant, value, seed)
                cells = {name: f"{figure:.5g}" for name, figure in figures.items()}
                log.add(row | dict.fromkeys(FIGURES, "") | cells)
                print(*row.values(), cells, flush=True)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--studies", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--redo", action="store_true", help="replace results already recorded")
    parser.add_argument("--report", action="store_true", help="report the results; fit nothing")
    parser.add_argument("--results", type=Path, default=RESULTS / "theory.csv")
    options = parser.parse_args()
    if not options.report:
        with threadpool_limits(1):
            run(options)
    report(options.results)


if __name__ == "__main__":
    main()
