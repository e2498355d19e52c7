"""How time and memory grow with cores and data, and what starting up and predicting cost.

    python -m benchmarks.scaling                   # every part
    python -m benchmarks.scaling jobs frame        # these parts
    python -m benchmarks.scaling --report          # Markdown tables, from the CSV

The parts "jobs", "dask" and "budget" go by the wall clock, and need an idle machine with
two cores. The others take processor time on one thread. Settings that differ from the defaults
are recorded with each result. Memory is read from /proc, and so needs Linux. "series" needs aeon.
"""

import argparse
import csv
import itertools
from pathlib import Path

from .machine import processor, versions
from .markdown_table import markdown_table
from .result_log import ResultLog
from .scaling_parts import PARTS, Sizes, warm_up

RESULTS = Path(__file__).resolve().parent / "results" / "scaling.csv"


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


def report(results):
    with results.open(newline="") as file:
        rows = list(csv.DictReader(file))
    for part, function in PARTS.items():
        cases = {}
        for row in rows:
            if row["part"] == part:
                cases.setdefault(row["case"], {})[row["measure"]] = _rounded(float(row["value"]))
        if cases:
            names = list(dict.fromkeys(itertools.chain(*cases.values())))
            lines = [[case, *(cases[case].get(name, "") for name in names)] for case in cases]
            print(f"\n{function.__doc__.splitlines()[0]}\n\n{markdown_table(['', *names], lines)}")
    print("\n" + "\n".join(sorted({row["machine"] for row in rows})))


def _rounded(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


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
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is called {', '.join(unknown)}; choose from {', '.join(PARTS)}")
    if options.tiny and not options.results:
        parser.error("--tiny needs --results, to keep its numbers apart from the real ones")
    results = options.results or RESULTS
    if not options.report:
        measure(options.parts or PARTS, Sizes(options.repeats, options.tiny), results)
    report(results)


if __name__ == "__main__":
    main()
