"""The time that ONNX Runtime, ``predict`` and ``shap_values`` take, for default fits of tables.

    python -m benchmarks.studies.serving DATA_FOLDER

Times are processor time on one thread, the least of several runs. ``predict`` is given a pandas
frame, and ONNX Runtime arrays that are ready.
"""

import argparse
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from threadpoolctl import threadpool_limits

from sktransformer.export import to_onnx
from sktransformer.inspection import shap_values

from .. import machine
from ..data import suites
from ..reports.markdown_table import markdown_table
from ..reports.pages import fill_tables, rewrite_page
from . import ours

SETS = ["credit_g", "facebook_live", "cpu_act"]  # those in doc/production.md
BATCH_ROWS = 1000  # enough that the cost of the call itself is negligible
EXPLAINED_ROWS = 40  # few, since each takes hundreds of predictions


def milliseconds(work, n_runs):
    spent = []
    for _ in range(n_runs):
        started = time.process_time()
        work()
        spent.append(time.process_time() - started)
    return 1000 * min(spent)


def as_input(column):
    """A column as the graph takes it: (rows, 1) floats or strings, with a date in seconds."""
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp("1970")).dt.total_seconds()
    if column.dtype.kind in "fiub":
        return column.to_numpy(float)[:, None]
    return np.array([["" if pd.isna(cell) else str(cell)] for cell in column], object)


def measure(model, data):
    X = data.X_test.iloc[np.arange(BATCH_ROWS) % len(data.X_test)]
    started = time.process_time()
    graph = to_onnx(model).SerializeToString()
    figures = {"export, s": time.process_time() - started, "graph, MB": len(graph) / 1e6}
    figures |= _prediction_times(model, graph, X)
    figures |= _explanation_times(model, X[:EXPLAINED_ROWS], data.X_train[:100])
    return figures


def _prediction_times(model, graph, X):
    """Of the graph and of the model, once it is checked that they agree."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options)
    predict = getattr(model, "predict_proba", model.predict)
    figures = {}
    for label, rows, n_runs in [("one row", X[:1], 50), (f"{len(X):,} rows", X, 12)]:
        feed = {node.name: as_input(rows[node.name]) for node in session.get_inputs()}
        expected = predict(rows).reshape(len(rows), -1)
        np.testing.assert_allclose(session.run(None, feed)[-1], expected, rtol=1e-6, atol=1e-6)
        figures[f"{label}: ONNX, ms"] = milliseconds(partial(session.run, None, feed), n_runs)
        figures[f"{label}: Python, ms"] = milliseconds(partial(predict, rows), n_runs)
    return figures


def _explanation_times(model, X, typical_rows):
    figures = {}
    for label, background in {"no background": None, "100 rows": typical_rows}.items():
        explain = partial(shap_values, model, X, background=background)
        figures[f"shap_values, {label}: ms a row"] = milliseconds(explain, 1) / len(X)
    return figures


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the folder that holds the data")
    parser.add_argument("--sets", nargs="+", default=SETS, metavar="NAME")
    options = parser.parse_args()
    figures = {}
    for name in options.sets:
        data = suites.load(options.folder, name)
        with threadpool_limits(1):
            model = ours.build(data)
            ours.fit(model, data)
            figures[name] = measure(model, data)
    cells = pd.DataFrame(figures).map("{:.3g}".format)
    print(machine.processor(), machine.versions("onnxruntime", "ndonnx"), sep="\n")
    table = markdown_table(["", *cells], cells.itertuples())
    print(table)
    if options.sets == SETS:
        rewrite_page("production.md", lambda text: fill_tables(text, lambda _: table))


if __name__ == "__main__":
    main()
