"""Shapley values: shares of an answer that add up to it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import ndarray as Array
from sklearn.utils import Bunch, check_random_state

from .._checks import COUNT, NONE, check
from .._runtime.blas import single_threaded_blas
from .._runtime.progress import Progress
from ._masking import in_chunks, masked, neutral_row, read_background, shortened, token_counts
from ._subject import Reader, Subject, Views, cells_of
from ._token_names import column_names

EXACT_EVALS, SAMPLED_EVALS = 4096, 256  # predictions for a row, unless ``max_evals`` says otherwise
MAX_BACKGROUND = 256
MAX_PLAYERS = 64  # more tokens, words or events are taken away in this many blocks
SILENT_SECONDS = 10.0

# From (m, players) masks of those that are absent, and (m,) numbers of donors, to m answers.
Game = Callable[[Array, Array], Array]


def shap_values(
    model: Any,
    X: Any,
    *,
    background: Any = None,
    target: Any = None,
    max_evals: int | None = None,
    random_state: int | np.random.RandomState | None = 0,
) -> Bunch:
    """Divide each answer among the columns, so that the shares add up to it.

    ``base_values + values.sum(axis=1)`` is ``decision_function``, or ``predict`` in regression.

    Parameters
    ----------
    model : estimator
        A fitted model, as in :func:`token_importances`.
    X : data frame, array or list of arrays
        n rows, in any form that ``model.predict`` accepts.
    background : same form as X, default=None
        Typical rows, such as a hundred from the training data; at most 256 are used. A share says
        how a value differs from theirs. None is one neutral row, without words or events.
    target : class, int or None, default=None
        What to explain, as in :func:`token_importances`. But with two classes, None is
        ``classes_[1]`` for every row, as in ``decision_function``.
    max_evals : int or None, default=None
        About how many predictions a row may take. The values are exact if this covers each subset
        of the columns with each row of the background, and else come from random orders of the
        columns. None is exact up to 4,096 predictions, and otherwise takes about 256.
    random_state : int, RandomState or None, default=0
        Seeds those orders.

    Returns
    -------
    result : Bunch
        values : ndarray of shape (n, columns)
            The columns are those that reach the estimator, or the tokens of a sequence.
        base_values : ndarray of shape (n,)
            The mean answer on the background.
        feature_names : list of str
            One for each column.
        data : ndarray of shape (n, columns) or None
            A table's cells, for plots.
        words : dict
            For each text column, a list for each row of ``(word, share)``. They sum to the
            column's share.
        events : dict
            For each history, under its first column's name, an array for each row with the share
            of each event. They sum to the share of its columns together.

    Notes
    -----
    Work that takes over ten seconds shows a progress bar on standard error. Within
    ``CalibratedClassifierCV``, this is the mean over its estimators, before calibration.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.datasets import load_iris
    >>> from sktransformer import OverparamTransformerClassifier
    >>> from sktransformer.inspection import shap_values
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> clf = OverparamTransformerClassifier(2, random_state=0).fit(X, y == 2)
    >>> found = shap_values(clf, X[:3], background=X[::10])
    >>> np.allclose(found.base_values + found.values.sum(axis=1), clf.decision_function(X[:3]))
    True
    """
    check("max_evals", max_evals, NONE, COUNT)
    seed, subjects, results = (
        check_random_state(random_state).randint(2**31),
        Subject.all_in(model),
        [],
    )
    for subject in subjects:
        reader = subject.read(X)
        is_binary = subject.has_classes and len(model.classes_) == 2
        outputs = subject.output_numbers(
            model, X, model.classes_[1] if is_binary and target is None else target
        )
        with single_threaded_blas():
            explainer = _Explainer(subject, reader, background, max_evals, seed)
            results.append(explainer.explain(np.broadcast_to(outputs, len(reader))))
    Subject.check_alike(subjects, [values for values, *_ in results])
    values, base_values, parts = zip(*results, strict=True)
    names, width = column_names(subject), values[0].shape[1]
    names = names if len(names) == width else [f"x{j}" for j in range(width)]
    found = _Result(
        values=np.mean(values, axis=0),
        base_values=np.mean(base_values, axis=0),
        feature_names=names,
    )
    is_flat = subject.layout.is_table and len(getattr(reader.source, "shape", ())) == 2
    found.update(data=cells_of(reader.source) if is_flat else None, words={}, events={})
    for name, (column, *_) in subject.parts.items():
        shares = [np.mean(own, axis=0) for own in zip(*(part[name] for part in parts), strict=True)]
        if subject.layout.columns[column].kind == "text":
            pairs = zip(subject.words(reader, column), shares, strict=True)
            found.words[names[column]] = [
                list(zip(w, own.tolist(), strict=True)) for w, own in pairs
            ]
        else:
            found.events[names[column]] = subject.in_given_order(reader, name, shares)
    return found


class _Result(Bunch):
    """In a plain Bunch, the attribute ``values`` would be the method of a dict."""

    values = property(lambda self: self["values"])  # type: ignore[assignment]


class _Explainer:
    def __init__(
        self, subject: Subject, X: Reader, background: Any, max_evals: int | None, seed: int
    ) -> None:
        self.subject, self.X, self.max_evals, self.seed = subject, X, max_evals, seed
        if background is None:
            self.donors = neutral_row(subject, subject.transform.parse(X, slice(1)), None)
        else:
            reader = read_background(subject, background)
            chosen = np.random.default_rng(seed).permutation(len(reader))[:MAX_BACKGROUND]
            self.donors = subject.transform.parse(reader, chosen)
        self._biases: dict[int, Array] = {}

    def explain(self, outputs: Array) -> tuple[Array, Array, dict[str, list[Array]]]:
        """The values, the base values, and each row's shares within each text and history."""
        subject, X = self.subject, self.X
        values, base_values = np.zeros((len(X), subject.width(X))), np.zeros(len(X))
        within: dict[str, list[Array]] = {name: [] for name in subject.parts}
        with Progress(1, True, SILENT_SECONDS) as progress:
            for part in X.parts():
                rows = subject.transform.parse(X, part)
                for i, number in enumerate(range(len(X))[part]):
                    row, output = rows.take(slice(i, i + 1)), int(outputs[number])
                    shares, base_values[number] = self._of_row(row, output)
                    for name, owners in subject.parts.items():
                        within[name].append(
                            self._within(row, output, name, np.unique(owners), shares)
                        )
                    values[number, : len(shares)] = shares
                    progress.report(0, (number + 1) / len(X), f"{number + 1}/{len(X)} rows")
        return values, base_values, within

    def _players(self, row: Views) -> Array:
        """Each token's player, or -1. The columns of a history are one, and so is a block."""
        subject, count = self.subject, int(token_counts(self.subject, row)[0])
        if not subject.layout.is_table:
            return _blocks(count)
        players = np.where(subject.layout.widths > 0, np.arange(count), -1)
        for owners in subject.parts.values():
            players[owners] = owners[0]
        return np.unique(np.append(players, -1), return_inverse=True)[1][:-1] - 1

    def _game(self, row: Views, output: int, players: Array) -> Game:
        def play(absent: Array, donors: Array) -> Array:
            answers, copies = np.empty(len(absent)), np.zeros(len(absent), np.intp)
            for part in in_chunks(row, copies):
                given = row.take(copies[part]), self.donors.select(donors[part])
                answers[part] = self.subject.answers(
                    masked(self.subject, *given, absent[part][:, players])
                )[:, output]
            return answers

        return play

    def _of_row(self, row: Views, output: int) -> tuple[Array, float]:
        players, n_donors = self._players(row), self.donors.n_rows
        count, game = int(players.max(initial=-1)) + 1, self._game(row, output, players)
        if not count:
            return np.zeros(len(players)), self.subject.answers(row)[0, output]
        if 2**count * n_donors <= (self.max_evals or EXACT_EVALS):
            shares, base = _exact(game, count, n_donors)
        else:
            donors = np.arange(max((self.max_evals or SAMPLED_EVALS) // (2 * count), 1)) % n_donors
            shares, base = _sampled(game, count, donors, np.random.default_rng(self.seed))
            if self.subject.layout.is_table and n_donors > 1:
                bias = self._bias(output, players, donors)
                shares, base = shares - bias, base + bias.sum()
        return np.append(shares, 0)[players] / np.bincount(players + 1)[players + 1], base

    def _bias(self, output: int, players: Array, donors: Array) -> Array:
        """A row meets few donors. The background's own mean shares show how untypical those are."""
        if output not in self._biases:
            count, n_rows, rng = (
                players.max() + 1,
                self.donors.n_rows,
                np.random.default_rng(self.seed),
            )
            games = (
                self._game(self.donors.take(slice(i, i + 1)), output, players)
                for i in range(n_rows)
            )
            # Each row meets one donor, and each donor an equal part of the rows.
            pairs = list(zip(games, np.resize(donors, n_rows), strict=True))
            shares = np.mean(
                [_sampled(game, count, donor[None], rng)[0] for game, donor in pairs], axis=0
            )
            answers = self.subject.answers(self.donors)[:, output]
            self._biases[output] = _adding_up(shares, answers.mean() - answers[donors].mean())
        return self._biases[output]

    def _within(self, row: Views, output: int, name: str, columns: Array, shares: Array) -> Array:
        """The shares of a part's words or events. Also divides a history's among its ``columns``."""
        subject, total, rng = self.subject, shares[columns].sum(), np.random.default_rng(self.seed)
        blocks, one_order = _blocks(int(row[name].lengths[0])), np.zeros(1, np.intp)

        def without_events(absent: Array, _: Array) -> Array:
            rows = row.take(np.zeros(len(absent), np.intp))
            rows[name] = shortened(rows[name], ~absent[:, blocks].ravel())
            return subject.answers(rows)[:, output]

        def without_fields(absent: Array, donors: Array) -> Array:
            tokens = np.zeros((len(absent), len(shares)), bool)
            tokens[:, columns] = absent
            return self._game(row, output, np.arange(len(shares)))(tokens, donors)

        if len(columns) > 1:
            shares[columns] = _adding_up(
                _sampled(without_fields, len(columns), one_order, rng)[0], total
            )
        if not blocks.size:
            return np.zeros(0)
        found = _sampled(without_events, blocks[-1] + 1, np.zeros(2, np.intp), rng)[0]
        return _adding_up((found / np.bincount(blocks))[blocks], total)


def _blocks(count: int) -> Array:
    return np.arange(count) * min(count, MAX_PLAYERS) // max(count, 1)


def _adding_up(shares: Array, total: float) -> Array:
    return shares + (total - shares.sum()) / len(shares)


def _exact(game: Game, count: int, n_donors: int) -> tuple[Array, float]:
    """From every subset of the players. Returns their values, and the answer without any."""
    absent = (np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1
    answers = game(absent.repeat(n_donors, axis=0), np.tile(np.arange(n_donors), 2**count))
    answers, sizes = answers.reshape(-1, n_donors).mean(axis=1), count - absent.sum(axis=1)
    # The chance that a given set of so many others precedes a player, in a random order.
    chances = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)] + [0])
    return answers @ np.where(absent, -chances[sizes, None], chances[sizes - 1, None]), answers[-1]


def _sampled(
    game: Game, count: int, donors: Array, rng: np.random.Generator
) -> tuple[Array, float]:
    """For each donor, the players arrive in a random order, and in its reverse."""
    arrivals = rng.permuted(np.tile(np.arange(count), (len(donors), 1)), axis=1)
    arrivals = np.vstack([arrivals, count - 1 - arrivals])
    absent = (arrivals[:, None] >= np.arange(count + 1)[:, None]).reshape(-1, count)
    answers = game(absent, np.tile(donors, 2).repeat(count + 1)).reshape(len(arrivals), -1)
    return np.take_along_axis(np.diff(answers), arrivals, 1).mean(axis=0), answers[:, 0].mean()
