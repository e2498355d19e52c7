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
from . import ours

SETS, BATCH, EXPLAINED = ["credit_g", "facebook_live", "cpu_act"], 1000, 40


def milliseconds(work, n_runs):
    spent = []
    for _ in range(n_runs):
        started = time.process_time()
        work()
        spent.append(time.process_time() - started)
    return 1000 * min(spent)


def as_input(column):
    if column.dtype.kind == "M":
        column = (column - pd.Timestamp("1970")).dt.total_seconds()
    if column.dtype.kind in "fiub":
        return column.to_numpy(float)[:, None]
    return np.array([["" if pd.isna(cell) else str(cell)] for cell in column], object)


def measure(model, data):
    X = data.X_test.iloc[np.arange(BATCH) % len(data.X_test)]
    started, graph = time.process_time(), to_onnx(model).SerializeToString()
    found = {"export, s": time.process_time() - started, "graph, MB": len(graph) / 1e6}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options)
    predict = getattr(model, "predict_proba", model.predict)
    for label, rows, n_runs in ("one row", X[:1], 50), (f"{BATCH:,} rows", X, 3):
        feed = {own.name: as_input(rows[own.name]) for own in session.get_inputs()}
        expected = predict(rows).reshape(len(rows), -1)
        np.testing.assert_allclose(session.run(None, feed)[-1], expected, rtol=1e-6, atol=1e-6)
        found[f"{label}: ONNX, ms"] = milliseconds(partial(session.run, None, feed), n_runs)
        found[f"{label}: Python, ms"] = milliseconds(partial(predict, rows), n_runs)
    for label, background in ("no background", None), ("100 rows", data.X_train[:100]):
        explain = partial(shap_values, model, X[:EXPLAINED], background=background)
        found[f"shap_values, {label}: ms a row"] = milliseconds(explain, 1) / EXPLAINED
    return found


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="the folder that holds the data")
    parser.add_argument("--sets", nargs="+", default=SETS, metavar="NAME")
    options, found = parser.parse_args(), {}
    for name in options.sets:
        data = suites.load(options.folder, name)
        with threadpool_limits(1):
            ours.fit(model := ours.build(data), data)
            found[name] = measure(model, data)
    cells = pd.DataFrame(found).map("{:.3g}".format)
    print(machine.processor(), machine.versions("onnxruntime", "ndonnx"), sep="\n")
    print(markdown_table(["", *cells], cells.itertuples()))


if __name__ == "__main__":
    main()
