"""A training step and prediction in sktransformer, PyTorch and JAX, on one core.

    python -m benchmarks.studies.speed                 # everything; writes the CSV and the plot
    python -m benchmarks.studies.speed --shapes 8x8 --libraries numba jax --results speed.csv
    python -m benchmarks.studies.speed --report        # Markdown tables and the plot, from the CSV

All libraries get the same 8 networks, weights and batches, in float32, and must agree on the losses
of the first steps and on the predictions.

"LxD"    An Adam step: gathering 32 rows of L tokens with D values, forward, backward, clipping,
         AdamW and the projection. Width 32, 4 heads, 2 layers, d_ff 64, 10 classes.
"table"  The same for the defaults' first network on 5,000 rows of 16 columns, in batches of 128.
"paper"  A full-batch step of the paper preset on the 1,347 training rows of digits, with hard-max.

"fit" is the NumPy engine through the public `fit`, on the same architecture: a whole fit of 600
steps, with its reading, sampling and held-out checks, divided by its steps.

Prediction is the mixture's output for 8,192 tokens. PyTorch and JAX each try several set-ups and
enter their quickest; torch.compile gets PyTorch's. A time is the least processor time of the
repetitions, which the libraries take in turns. GFLOP/s counts the matrix products that the model
needs, and the peak is the best that any library reaches in a product of 1,024 x 1,024 matrices.

Compiling is not timed. It takes most of the first run, and later runs find it in `--cache`.
"""

import argparse
import itertools
import os
import tempfile
from pathlib import Path

from ...machine import processor, versions
from ...result_log import RESULTS, ResultLog

RECORDED = (RESULTS / "speed.csv").resolve()
PLOT = Path(__file__).resolve().parents[3] / "doc" / "images" / "speed.png"
SHAPES = ["8x8", "32x12", "64x4", "table", "paper"]
ATTENTIONS = ["hardmax", "softmax"]
TASKS = ["train", "predict"]
LIBRARIES = ["numba", "numpy", "fit", "torch", "torch.compile", "jax"]


def confine(cache):
    """Keep to one core. The libraries size their thread pools on import, so this comes first."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    else:
        print("This system cannot pin a process to a core, so JAX may use several threads.")
    for name in ("OMP", "MKL", "OPENBLAS", "NUMBA"):
        os.environ[f"{name}_NUM_THREADS"] = "1"
    os.environ["NUMBA_CACHE_DIR"] = str(cache / "numba")
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache / "torch")
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(cache / "jax")
    os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"


def measure(options):
    # These import NumPy, so they come after `confine`.
    from .cases import make_case
    from .contest import contest, matrix_product_peaks

    log = ResultLog(options.results, key=("machine", "task", "attention", "shape", "library"))
    packages = {library.partition(".")[0] for library in options.libraries}
    peers = [package for package in ("torch", "jax") if package in packages]
    machine = f"{processor()}; {versions('numpy', 'numba', *peers)}"
    peaks = matrix_product_peaks(peers)
    print(machine)
    print("Matrix product, GFLOP/s:", ", ".join(f"{name} {x:.0f}" for name, x in peaks.items()))
    of_machine = {"peak_gflops": round(max(peaks.values()), 1), "machine": machine}

    for attention, shape in itertools.product(options.attentions, options.shapes):
        if shape in ("paper", "table") and attention != "hardmax":
            continue
        case = make_case(shape, attention)
        for task in options.tasks:
            print(f"{task}, {attention}, {shape}", flush=True)
            of_case = {"task": task, "attention": attention, "shape": shape}
            results = contest(case, task, options.libraries, options.repeats)
            for library, (setup, seconds) in results.items():
                gflops = 1e-9 * case.operations(task) / seconds
                print(f"  {library:<14}{1e3 * seconds:8.2f} ms{gflops:7.1f} GFLOP/s", flush=True)
                of_library = {
                    "library": library,
                    "setup": setup,
                    "milliseconds": round(1e3 * seconds, 3),
                    "gflops": round(gflops, 2),
                }
                log.add(of_case | of_library | of_machine)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--attentions", nargs="+", choices=ATTENTIONS, default=ATTENTIONS)
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--libraries", nargs="+", choices=LIBRARIES, default=LIBRARIES)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--results", type=Path, default=RECORDED, help="other rows in it are kept")
    parser.add_argument("--cache", type=Path, default=Path(tempfile.gettempdir(), "speed-cache"))
    parser.add_argument("--report", action="store_true", help="measure nothing")
    options = parser.parse_args()
    if not options.report:
        confine(options.cache)
        measure(options)

    from ...reports.speed import report, rewrite_manual

    is_official = options.results.resolve() == RECORDED
    report(options.results, PLOT if is_official else options.results.with_suffix(".png"))
    if is_official:
        rewrite_manual(options.results)


if __name__ == "__main__":
    main()
