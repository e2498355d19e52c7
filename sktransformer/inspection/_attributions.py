"""Shapley values, under the names and in the order of the user's columns, words and events."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy import ndarray as Array
from sklearn.utils import Bunch

from .._checks import COUNT, NONE, check
from .._runtime.blas import single_threaded_blas
from .._runtime.progress import Progress
from ._docstrings import filled
from ._names import cells_of, column_names, labels_of, numbers_of
from ._row_shares import RowShares, explain_rows
from ._subject import Reader, Subject, read_alike

SILENT_SECONDS = 10.0  # quicker work needs no progress bar


@filled
def shap_values(
    model: Any, X: Any, *, background: Any = None, target: Any = None, max_evals: int | None = None
) -> Bunch:
    """Divide each answer among the columns, so that the shares add up to it.

    ``base_values + values.sum(axis=1)`` is ``decision_function``, or ``predict`` in regression.
    Work that takes over ten seconds shows a progress bar on standard error.

    Parameters
    ----------
    {model_and_X}
    background : same form as X, default=None
        Typical rows, such as a hundred from the training data; at most 256 are used. A share says
        how a value differs from theirs. None is one neutral row, without words or events.
    target : class, int or None, default=None
        What to explain, as in :func:`token_importances`. But with two classes, None is
        ``classes_[1]`` for every row, as in ``decision_function``.
    max_evals : int or None, default=None
        About how many predictions a row takes. The values are exact if that covers each subset of
        columns with each row of the background. None is 4,096 for up to six columns, and else
        eight for each column, but at least 160.

    Returns
    -------
    result : Bunch
        ``values`` (n, columns) are the shares of the columns that reach the estimator, or of a
        sequence's tokens. ``base_values`` (n,) is the mean answer on the background.
        ``feature_names`` are the columns' names. ``data`` has a table's cells as numbers, with
        ranks for other values, and ``display_data`` has them as they are shown. ``words[column]``
        has each row's list of ``(word, share)``; those of a pipeline's ``TextEmbedder`` are under
        "text". ``events[column]``, for a history's first column, has each row's array of shares.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sktransformer import OverparamTransformerClassifier, inspection
    >>> X, y = load_iris(return_X_y=True)
    >>> clf = OverparamTransformerClassifier(n_networks=2, random_state=0).fit(X, y)
    >>> result = inspection.shap_values(clf, X[:1], background=X[::10], target=2)
    >>> total = result.base_values + result.values.sum(axis=1)
    >>> total.round(6) == clf.decision_function(X[:1])[:, 2].round(6)
    array([ True])
    """
    check("max_evals", max_evals, NONE, COUNT)
    readings = read_alike(model, X)
    subject, reader = readings[0]
    if target is None and subject.has_classes and len(model.classes_) == 2:
        target = model.classes_[1]
    outputs = np.resize(subject.output_numbers(model, X, target), len(reader))
    by_estimator = [explain_rows(*reading, background, max_evals) for reading in readings]
    return _as_result(subject, X, reader, _collect(by_estimator, outputs))


class _Result(Bunch):
    """In a plain Bunch, the attribute ``values`` would be the method of a dict."""

    values = property(lambda self: self["values"])  # type: ignore[assignment]


def _collect(by_estimator: list[Iterator[RowShares]], outputs: Array) -> list[RowShares]:
    """Each row's shares of its own output, as a mean over the estimators. The work is done here."""
    rows: list[RowShares] = []
    with single_threaded_blas(), Progress(1, True, SILENT_SECONDS) as progress:
        for output, *explanations in zip(outputs, *by_estimator, strict=True):
            rows.append(_mean([shares.of_output(output) for shares in explanations]))
            progress.report(0, len(rows) / len(outputs), f"{len(rows)}/{len(outputs)} rows")
    return rows


def _mean(explanations: list[RowShares]) -> RowShares:
    base = np.mean([shares.base for shares in explanations], axis=0)
    values = np.mean([shares.values for shares in explanations], axis=0)
    within = {
        name: np.mean([shares.within[name] for shares in explanations], axis=0)
        for name in explanations[0].within
    }
    return RowShares(base, values, within)


def _as_result(subject: Subject, X: Any, reader: Reader, rows: list[RowShares]) -> Bunch:
    values = np.array([row.values for row in rows])
    names = column_names(subject)
    if len(names) != values.shape[1]:
        names = [f"x{j}" for j in range(values.shape[1])]

    words = {}
    events = {}
    pipeline_words = subject.tokenize(X)
    if pipeline_words:
        words["text"] = _beside_words(pipeline_words, list(values))
    for part in rows[0].within:
        column = subject.parts[part][0]
        shares = [row.within[part] for row in rows]
        if subject.layout.columns[column].kind == "text":
            words[names[column]] = _beside_words(subject.words(reader, column), shares)
        else:
            events[names[column]] = _in_given_order(subject.readers[part], reader, shares)
    cells = cells_of(reader.source, subject)
    return _Result(
        values=values,
        base_values=np.array([row.base for row in rows]),
        feature_names=names,
        data=None if cells is None else numbers_of(cells),
        display_data=None if cells is None else labels_of(cells),
        words=words,
        events=events,
    )


def _beside_words(words: list[list[str]], shares: Sequence[Array]) -> list[list[tuple[str, float]]]:
    """Each row's pairs of a word and its share. Any padding after the shares is dropped."""
    return [
        list(zip(row_words, row_shares.tolist(), strict=False))
        for row_words, row_shares in zip(words, shares, strict=True)
    ]


def _in_given_order(history: Any, reader: Reader, shares: list[Array]) -> list[Array]:
    """Each row's shares of events, from the order of time back to that of the user's lists."""
    events = reader.events(history.columns, slice(None))
    order = history.order(events)
    has_happened = history.have_happened(reader, slice(None), events)
    reordered = np.zeros(len(order))
    reordered[order[has_happened[order]]] = np.concatenate(shares)
    return np.split(reordered, events.starts[1:])
