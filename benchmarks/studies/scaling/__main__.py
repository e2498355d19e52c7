"""How time and memory grow with cores and data, and what starting up and predicting cost.

    python -m benchmarks.studies.scaling                   # every part
    python -m benchmarks.studies.scaling jobs frame        # these parts
    python -m benchmarks.studies.scaling --report          # only rewrite performance.md

The parts "jobs", "dask" and "budget" go by the wall clock, and need an idle machine with
two cores. The others take processor time on one thread. Settings that differ from the defaults
are recorded with each result. Memory is read from /proc, and so needs Linux.
"""

import argparse
from pathlib import Path

from ...machine import processor, versions
from ...reports.scaling import report, rewrite_manual
from ...result_log import RESULTS, ResultLog
from .measuring import warm_up
from .parts import PARTS, Sizes


def measure(parts, sizes, results):
    log = ResultLog(results, key=("part", "case", "measure"))
    machine = f"{processor()}; {versions('numpy', 'numba')}"
    warm_up()
    for part in parts:
        for case, values in PARTS[part](sizes):
            values = {name: float(f"{value:.4g}") for name, value in values.items()}
            print(f"{part}: {case}: {values}", flush=True)
            for name, value in values.items():
                log.add(dict(part=part, case=case, measure=name, value=value, machine=machine))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--repeats", type=int, default=2, help="of each timed fit; the best counts")
    parser.add_argument("--results", type=Path, help="other rows in it are kept")
    parser.add_argument("--tiny", action="store_true", help="only check that the parts run")
    parser.add_argument("--report", action="store_true", help="measure nothing")
    options = parser.parse_args()
    unknown = set(options.parts) - set(PARTS)
    if unknown:
        parser.error(f"no part is called {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    if options.tiny and not options.results:
        parser.error("--tiny needs --results, to keep its numbers apart from the real ones")
    results = options.results or RESULTS / "scaling.csv"
    if not options.report:
        measure(options.parts or PARTS, Sizes(options.repeats, options.tiny), results)
    titles = {name: part.__doc__.splitlines()[0] for name, part in PARTS.items()}
    report(results, titles)
    if not options.results:
        rewrite_manual(results)


if __name__ == "__main__":
    main()
