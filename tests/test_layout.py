"""Imports run one way, as the diagram in doc/contributing.md shows."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import sktransformer

PACKAGE = Path(sktransformer.__file__).parent
LEVELS = [
    "_locks _checks",
    "_docstrings _optional _runtime _segments _splitmix _statistics",
    "_model _settings",
    "_columns",
    "_data",
    "_engines",
    "_families",
    "_importances _intervals _problem _scores _structure datasets metrics paper preprocessing",
    "_selection",
    "_paper",
    "_stream",
    "_fitted",
    "_fit_checks _saving _summary",
    "_fitting",
    "_partial_fitting",
    "_base",
    "_classifier _regressor",
    "export inspection",
    "__init__",
]
# The engines run these modules of the families, which import no engine themselves.
COMPILED = tuple(
    f"sktransformer._families.{module}"
    for module in [
        *(f"transformer.{name}" for name in ("arrays", "batch", "kernels", "layers", "weights")),
        "ridge.filters",
        "ridge.points",
    ]
)
LEVEL = {part: level for level, parts in enumerate(LEVELS) for part in parts.split()}


def imports():
    """Each file, its part of the package, and the dotted name of something that it imports."""
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE).with_suffix("").parts
        package = ".".join(["sktransformer", *parts[:-1]])
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((path, parts[0], f"{module}.{name.name}") for name in node.names)
            elif isinstance(node, ast.Import):
                yield from ((path, parts[0], name.name) for name in node.names)


def own_imports():
    for path, part, name in imports():
        package, target, *_ = [*name.split("."), ""]
        is_compiled = part == "_engines" and name.startswith(COMPILED)
        if package == "sktransformer" and target != part and not is_compiled:
            yield path, part, target


def test_imports_run_downward():
    found = list(own_imports())
    assert len(found) > 50
    assert not [(path, target) for path, part, target in found if LEVEL[target] >= LEVEL[part]]


def test_inspection_reaches_the_model_through_one_module():
    reaching = {
        p.name for p, part, target in own_imports() if part == "inspection" and LEVEL[target] > 1
    }
    assert reaching == {"_subject.py"}


def test_only_the_runtime_knows_joblib_blas_and_dask():
    libraries = ("joblib", "threadpoolctl", "distributed")
    assert {part for _, part, name in imports() if name.startswith(libraries)} == {"_runtime"}
