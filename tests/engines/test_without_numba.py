"""The classifier where numba is absent, broken, not yet needed, or short of its cache."""

import gc
import pickle
import platform
import shutil
import sys
import types
from pathlib import Path

import pytest
from helpers import make_sequences, make_table, run_python, small

import sktransformer


def test_without_the_extras_models_fit_and_saved_ones_open(tmp_path):
    pytest.importorskip("numba")
    X, y = make_table()
    models = [small(preset, engine="numba").fit(X, y) for preset in ("practical", "paper")]
    saved = tmp_path / "models.pkl"
    saved.write_bytes(pickle.dumps([(model, model.predict_proba(X)) for model in models]))
    code = """
        import pathlib, pickle, sys

        class Absent:
            def find_spec(self, name, path, target=None):
                if name in ("numba", "llvmlite", "pandas", "polars", "onnxruntime", "dask"):
                    raise ModuleNotFoundError(f"No module named {name!r}", name=name)

        sys.meta_path.insert(0, Absent())
        import pytest
        from helpers import make_table, small
        from numpy.testing import assert_allclose

        X, y = make_table()
        for model, expected in pickle.loads(pathlib.Path(sys.argv[1]).read_bytes()):
            assert_allclose(model.predict_proba(X), expected, rtol=1e-9)
            new = small(model.preset).fit(X, y)
            assert new.engine_ == "numpy" and new.score(X, y) > 0.9
        with pytest.raises(ImportError, match=r"pip install .*\\[fast\\]"):
            small(engine="numba").fit(X, y)
    """
    run_python(code, saved)


@pytest.mark.slow
def test_no_writable_cache_and_two_threads_compiling_at_once(tmp_path):
    pytest.importorskip("numba")
    package = tmp_path / "sktransformer"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(sktransformer.__file__).parent, package, ignore=ignore)
    # Files where the folders should be stop even the superuser from writing.
    for folder in [source.parent for source in package.rglob("__init__.py")]:
        (folder / "__pycache__").touch()
    blocked = str(package / "__pycache__" / "cache")
    code = """
        import sys
        from concurrent.futures import ThreadPoolExecutor

        sys.path.insert(0, sys.argv[1])
        import sktransformer
        from helpers import make_table, small

        assert sktransformer.__file__.startswith(sys.argv[1])
        X, y = make_table()
        with ThreadPoolExecutor(2) as pool:
            for model in pool.map(lambda preset: small(preset).fit(X, y), ["practical", "paper"]):
                assert model.engine_ == "numba" and model.score(X, y) > 0.9
    """
    run_python(code, tmp_path, NUMBA_CACHE_DIR=blocked, XDG_CACHE_HOME=blocked)
    assert not list(tmp_path.rglob("*.nbi"))


def test_a_small_fit_does_not_wait_for_numba():
    code = """
        import sys
        from sklearn.datasets import load_iris
        from sktransformer import OverparamTransformerClassifier

        X, y = load_iris(return_X_y=True)
        model = OverparamTransformerClassifier(random_state=0).fit(X, y)
        assert model.engine_ == "numpy" and model.score(X, y) > 0.9
        assert "numba" not in sys.modules
    """
    run_python(code)


def test_a_folder_named_numba_is_not_taken_for_the_package(monkeypatch):
    monkeypatch.setattr("sktransformer._engines._found", [])
    monkeypatch.setitem(sys.modules, "numba", types.ModuleType("numba"))
    monkeypatch.delitem(sys.modules, "numba.extending", raising=False)
    assert small(n_networks=1).fit(*make_table()).engine_ == "numpy"


@pytest.mark.slow
@pytest.mark.parametrize("moved", ["cgutils.unpack_tuple", "codegen.get_host_cpu_features"])
def test_numba_internals_that_have_moved_cost_one_warning(moved, tmp_path):
    """The first is missed when a pass is compiled, and the second when the engine is imported."""
    pytest.importorskip("numba")
    code = f"""
        import warnings
        from helpers import make_table, small
        from numba.core import cgutils, codegen

        del {moved}
        X, y = make_table()
        with warnings.catch_warnings(record=True, action="always") as caught:
            for model in small().fit(X, y), small("paper").fit(X, y), small().fit(X, y):
                assert model.engine_ == "numpy" and model.score(X, y) > 0.9
        assert ["NumPy engine takes over" in str(w.message) for w in caught] == [True]
    """
    run_python(code, NUMBA_CACHE_DIR=str(tmp_path))


def test_the_internals_of_this_numba_are_where_the_engine_expects():
    pytest.importorskip("numba")
    X, y = make_table()
    for preset in ("practical", "paper"):
        small(preset, n_steps=2).fit(X, y).predict(X)
    assert small(n_steps=1).fit(X, y).engine_ == "numba"
    assert gc.isenabled()  # it waits only while the compiler runs


@pytest.mark.slow
def test_a_damaged_cache_is_mended_and_a_full_one_is_passed_over(tmp_path):
    pytest.importorskip("numba")
    pytest.importorskip("resource")
    (tmp_path / "toy.py").write_text("def double(x):\n    return 2 * x\n")
    code = """
        import pathlib, resource, sys
        sys.path.insert(0, sys.argv[1])
        from toy import double
        from sktransformer._engines.numba.caching import cached

        def hits():
            compiled = cached(double, "toy", "i8(i8)", {})
            assert compiled(2) == 4
            return len(compiled.stats.cache_hits)

        assert [hits(), hits()] == [0, 1]
        for pattern in ("*.nbi", "*.nbc"):
            (entry,) = pathlib.Path(sys.argv[1]).rglob(pattern)
            whole = entry.read_bytes()
            for damaged in (whole[:50], whole[:200] + bytes(300) + whole[500:]):
                entry.write_bytes(damaged)
                assert [hits(), hits()] == [0, 1]
        entry.unlink()
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
        assert [hits(), hits()] == [0, 0]
    """
    run_python(code, tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache"))


@pytest.mark.slow
def test_a_prediction_waits_for_the_compiler_only_if_it_is_long(tmp_path):
    pytest.importorskip("numba")
    X, y = make_table()
    model = small(n_networks=5, n_steps=3).fit(X, y)
    (tmp_path / "saved").write_bytes(pickle.dumps((model, X, model.predict_proba(X))))
    code = """
        import itertools, pathlib, pickle, sys, types
        from numpy.testing import assert_allclose
        from sktransformer import _fitted

        model, X, expected = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
        _fitted.time = types.SimpleNamespace(perf_counter=itertools.count(0, 60).__next__)
        for _ in range(3):  # by that clock, each call takes a minute
            assert_allclose(model.predict_proba(X), expected, rtol=1e-9)
        assert "numba" not in sys.modules

        from sktransformer._engines import load  # as a fit of another kind would

        n_compiled = load("numba").prepare.cache_info
        model.predict(X)
        assert not n_compiled().currsize
        _fitted.CHUNK_OUTPUTS = 30  # so that a call has further minutes ahead of it
        assert_allclose(model.predict_proba(X), expected, rtol=1e-9)
        assert n_compiled().currsize
    """
    run_python(code, tmp_path / "saved")


@pytest.mark.slow
def test_a_disabled_compiler_is_named_as_the_cause():
    pytest.importorskip("numba")
    code = """
        import pytest
        from helpers import make_table, small

        with pytest.warns(RuntimeWarning, match="NUMBA_DISABLE_JIT is set.*Unset") as caught:
            assert small(n_steps=2).fit(*make_table()).engine_ == "numpy"
        assert len(caught) == 1 and "Install" not in str(caught[0].message)
    """
    run_python(code, NUMBA_DISABLE_JIT="1")


@pytest.mark.slow
def test_the_package_in_a_zip_file(tmp_path):
    pytest.importorskip("numba")
    root = Path(sktransformer.__file__).parents[1]
    archive = shutil.make_archive(str(tmp_path / "package"), "zip", root, "sktransformer")
    code = """
        import sys
        sys.path.insert(0, sys.argv[1])
        import sktransformer
        from helpers import make_table, small

        assert ".zip" in sktransformer.__file__
        model = small().fit(*make_table())
        assert model.engine_ == "numba" and model.score(*make_table()) > 0.9
    """
    run_python(code, archive, NUMBA_CACHE_DIR=str(tmp_path), XDG_CACHE_HOME=str(tmp_path))


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 processors")
@pytest.mark.parametrize(("cpu", "features"), [("haswell", "+avx2,+fma"), ("x86-64", "+sse2")])
def test_narrower_vectors_train_and_predict_alike(cpu, features, tmp_path):
    pytest.importorskip("numba")
    X, y = make_sequences(lengths=(2, 14))
    model = small(attention="softmax", d_readout=80, n_steps=5).fit(X, y)
    (tmp_path / "saved").write_bytes(pickle.dumps((model, X, y, model.predict_proba(X))))
    code = """
        import pathlib, pickle, sys
        from numpy.testing import assert_allclose
        from sklearn.base import clone

        model, X, y, expected = pickle.loads(pathlib.Path(sys.argv[1]).read_bytes())
        here = clone(model).set_params(engine="numba").fit(X, y)
        assert here.engine_ == "numba"
        assert_allclose(here.loss_curve_, model.loss_curve_, rtol=1e-3)
        assert_allclose(model.predict_proba(X), expected, rtol=1e-9)
    """
    settings = {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    run_python(code, tmp_path / "saved", NUMBA_CACHE_DIR=str(tmp_path), **settings)
