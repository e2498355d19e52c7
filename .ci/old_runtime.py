"""Graphs must load, and agree, in the oldest ONNX Runtime that the manual names.

python .ci/old_runtime.py write FOLDER    # where sktransformer[onnx] is installed
python .ci/old_runtime.py check FOLDER    # where that runtime is
"""

import sys
from pathlib import Path

import numpy as np


def write(folder):
    from sktransformer import OverparamTransformerClassifier, OverparamTransformerRegressor
    from sktransformer.export import to_onnx

    X = np.random.default_rng(0).normal(size=(200, 4))
    X[:, 3] = np.arange(200) % 3
    y = np.array(["no", "yes"])[(X[:, 0] > X[:, 1]).astype(int)]
    settings = {
        "default": {},
        "monotone": {"monotonic_cst": {0: 1}},
        "stored rows": {"store_rows": True},
        "softmax": {"attention": "softmax", "readout": "max"},
        "paper": {"preset": "paper", "n_networks": 2, "token_dim": 2},
    }
    for name, own in settings.items():
        model = OverparamTransformerClassifier(n_steps=20, random_state=0, **own).fit(X, y)
        _save(folder / name, to_onnx(model), {"X": X}, model.predict_proba(X))
    model = OverparamTransformerRegressor(n_steps=20, categorical_features=[3]).fit(X, X[:, 0])
    columns = {f"x{j}": X[:, [j]] for j in range(3)} | {"x3": X[:, 3:].astype(str)}
    _save(folder / "interval", to_onnx(model, coverage=0.9), columns, model.predict_interval(X))


def _save(path, graph, inputs, expected):
    path.with_suffix(".onnx").write_bytes(graph.SerializeToString())
    np.savez(path.with_suffix(".npz"), expected=expected, **inputs)


def check(folder):
    import onnxruntime

    paths = sorted(folder.glob("*.onnx"))
    assert paths, f"{folder} holds no graphs."
    for path in paths:
        inputs = dict(np.load(path.with_suffix(".npz")))
        expected = inputs.pop("expected")
        found = onnxruntime.InferenceSession(path).run(None, inputs)[-1]
        np.testing.assert_allclose(found, expected, atol=1e-5, err_msg=path.name)
    print(f"{len(paths)} graphs agree in ONNX Runtime {onnxruntime.__version__}.")


if __name__ == "__main__":
    {"write": write, "check": check}[sys.argv[1]](Path(sys.argv[2]))
