"""What each token contributes to its row's answer: when taken away alone, or as a Shapley value."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy import ndarray as Array
from scipy.special import logsumexp
from sklearn.utils import Bunch

from .._checks import COUNT, NONE, check
from .._runtime.blas import single_threaded_blas
from .._runtime.progress import Progress
from .._segments import ranks, row_numbers
from ._docstrings import filled
from ._masking import masked_answers, neutral_row, read_background
from ._names import cells_of, column_names
from ._subject import Reader, Sequences, Subject, Views, read_alike

# Predictions for a row of few columns (and once for `_bias`), and for a row of more.
MANY_EVALS, FEW_EVALS, FEW_COLUMNS = 4096, 160, 6
MAX_BACKGROUND = 256
MAX_PLAYERS = 64  # more tokens, words or events are taken away in this many blocks
MAX_CUTS = 3  # ways to halve a token; enough to part any two of eight values
SILENT_SECONDS = 10.0

# From (m, players) masks of absent columns, words or events, and (m,) pairs, to (m, C) answers.
Game = Callable[[Array, Array], Array]


@filled
def token_importances(
    clf: Any, X: Any, *, target: Any = None, background: Any = None, max_blocks: int = 256
) -> Array:
    """Measure what each token contributes to its row's prediction.

    A token's importance is how far the log-odds of a class or label fall, or a predicted
    quantity does, when that token is replaced by a neutral one, whole and half at a time. Unlike
    :func:`shap_values`, importances need not add up to the prediction.

    Parameters
    ----------
    {clf_and_X}
    target : class, int or None, default=None
        What to explain: a class, or the number of a label or of a regressor's output. None is each
        row's predicted class, or its likeliest label, or a regressor's only output.
    background : same form as X, default=None
        Rows whose mean is the neutral token: the mean at each position if they are equally long,
        and otherwise over all positions; of a categorical column, the commonest level. None uses
        the centre that ``standardize=True`` found, which positions in like units share, or zero.
    max_blocks : int, default=256
        A longer row is cut into this many blocks of neighbouring tokens. Each is replaced as a
        whole, and its tokens share the result equally. A block costs one to seven predictions.

    Returns
    -------
    importances : ndarray of shape (n, l)
        l is the length of the longest row that reaches the estimator, padding included, or the
        number of columns in a table. Padding gets zero. Within ``CalibratedClassifierCV``, this is
        the mean over its estimators, before calibration.
    """
    check("max_blocks", max_blocks, COUNT)
    pairs = read_alike(clf, X)
    outputs = np.resize(pairs[0][0].output_numbers(clf, X, target), len(pairs[0][1]))
    return np.mean([_falls(*pair, outputs, background, max_blocks) for pair in pairs], axis=0)


def _falls(subject: Subject, X: Reader, outputs: Array, background: Any, max_blocks: int) -> Array:
    """The (rows, tokens) importances of X, for one output of each row."""
    neutral, places = neutral_row(subject, X, background), np.arange(subject.width(X))
    pieces, beta = _pieces(subject.layout.token_dim), subject.model.mixture.beta

    def soften(out: Array) -> Array:
        """Plain truncation would hide every change in a confident row."""
        excess = np.abs(np.nan_to_num(out, nan=np.nan)) - beta
        return out.clip(-beta, beta) + np.sign(out) * np.log1p(np.maximum(excess, 0))

    def explained(scores: Array, outputs: Array) -> Array:
        """Log-odds or a predicted quantity for each row."""
        chosen = np.arange(scores.shape[1]) == outputs[:, None]
        if subject.has_classes and scores.shape[1] > 2:
            return scores[chosen] - logsumexp(np.where(chosen, -np.inf, scores), axis=1)
        return scores[chosen]

    def measure(rows: Views, which: slice) -> Array:
        # One entry for each block of each row: its row, and its tokens from `first` to `stop`.
        counts = subject.token_counts(rows)
        n_blocks = np.minimum(counts, min(int(max_blocks), len(places)))
        row, block = row_numbers(n_blocks), ranks(n_blocks)
        first, stop = ((block + side) * counts[row] // n_blocks[row] for side in (0, 1))

        def absent(part: slice) -> Array:
            return (first[part, None] <= places) & (places < stop[part, None])

        before = explained(subject.answers(rows, soften), outputs[which])
        copies, donors, falls = rows.select(row), neutral.select(0 * row), np.zeros(len(row))
        for piece in pieces if len(row) else ():
            after = masked_answers(subject, copies, donors, absent, piece, soften)
            falls += before[row] - explained(after, outputs[which][row])
        importances, sizes = np.zeros((len(counts), len(places))), stop - first
        importances[places < counts[:, None]] = np.repeat(falls / sizes / pieces[:, 0].sum(), sizes)
        importances[:, subject.layout.columns_of("ignored")] = 0  # their fall is rounding error
        return importances

    return subject.model.map_rows(X, measure, subject.estimator.n_jobs, parsed=True)


def _pieces(d: int) -> Array:
    """Masks of a token's values: all of them, then halves. Each value is in equally many.

    A head may select a token by some of its values and read the others. If the whole token goes,
    the runner-up steps in and often gives the same answer.
    """
    n_cuts = min((d - 1).bit_length(), MAX_CUTS)
    halves = (np.arange(d) >> np.arange(n_cuts)[:, None]) % 2 == 1
    return np.vstack([np.ones(d, bool), halves, ~halves])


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
        ``feature_names`` are the columns' names, and ``data`` a table's cells. ``words[column]``
        has each row's list of ``(word, share)``; those of a pipeline's ``TextEmbedder`` are under
        "text". ``events[column]``, for a history's first column, has each row's array of shares.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sktransformer import OverparamTransformerClassifier, inspection
    >>> X, y = load_iris(return_X_y=True)
    >>> clf = OverparamTransformerClassifier(n_networks=2, random_state=0).fit(X, y)
    >>> found = inspection.shap_values(clf, X[:1], background=X[::10], target=2)
    >>> total = found.base_values + found.values.sum(axis=1)
    >>> total.round(6) == clf.decision_function(X[:1])[:, 2].round(6)
    array([ True])
    """
    check("max_evals", max_evals, NONE, COUNT)
    pairs = read_alike(model, X)
    subject, reader = pairs[0]
    if target is None and subject.has_classes and len(model.classes_) == 2:
        target = model.classes_[1]
    outputs = np.resize(subject.output_numbers(model, X, target), len(reader))
    explainers = [_explain(*pair, background, max_evals) for pair in pairs]
    found: dict[str, list[Array]] = {name: [] for name in ("values", "base", *subject.parts)}
    with single_threaded_blas(), Progress(1, True, SILENT_SECONDS) as progress:
        for i, row in enumerate(zip(*explainers, strict=True)):
            for name, so_far in found.items():
                so_far.append(np.mean([own[name][..., outputs[i]] for own in row], axis=0))
            progress.report(0, (i + 1) / len(reader), f"{i + 1}/{len(reader)} rows")

    values, names = np.array(found["values"]), column_names(subject)
    names = names if len(names) == values.shape[1] else [f"x{j}" for j in range(values.shape[1])]
    result = _Result(values=values, base_values=np.array(found["base"]), feature_names=names)
    result.update(data=cells_of(reader.source, subject), words={}, events={})
    texts: dict = {"text": (words, values)} if (words := subject.tokenize(X)) else {}
    for name, (column, *_) in subject.parts.items():
        if subject.layout.columns[column].kind == "text":
            texts[names[column]] = subject.words(reader, column), found[name]
        else:  # from the order of time back to that of the user's lists
            events = reader.events((history := subject.readers[name]).columns, slice(None))
            shares = np.concatenate(found[name])[history.order(events).argsort()]
            result.events[names[column]] = np.split(shares, events.starts[1:])
    for name, (words, shares) in texts.items():  # a row's shares may be padded
        rows = zip(words, shares, strict=True)
        result.words[name] = [list(zip(own, its.tolist(), strict=False)) for own, its in rows]
    return result


class _Result(Bunch):
    """In a plain Bunch, the attribute ``values`` would be the method of a dict."""

    values = property(lambda self: self["values"])  # type: ignore[assignment]


def _explain(subject: Subject, X: Reader, background: Any, max_evals: int | None) -> Iterator[dict]:
    """For each row, and all C outputs: its base, its values, and the shares within its parts."""
    if background is None:
        donors = neutral_row(subject, X, None)
    else:
        donors = read_background(subject, background, MAX_BACKGROUND)
    parsed, width, bias = (subject.transform.parse(X, p) for p in X.parts()), subject.width(X), None
    for row in (rows.take(slice(i, i + 1)) for rows in parsed for i in range(rows.n_rows)):
        players = _players(subject, row)
        count, game = int(players.max(initial=-1)) + 1, _game(subject, row, donors, players)
        n_evals = max_evals or (MANY_EVALS if count <= FEW_COLUMNS else max(FEW_EVALS, 8 * count))
        if not count or 2**count * donors.n_rows <= n_evals:
            shares, base = _exact(game, count, donors.n_rows)
        else:
            shares, base = _sampled(game, count, n_donors := max(n_evals // (2 * count), 1))
            if donors.n_rows > 1 and (donors.main.lengths == row.main.lengths).all():
                bias = _bias(subject, donors, players, n_donors) if bias is None else bias
                shares, base = shares - bias, base + bias.sum(axis=0)
        sizes = np.bincount(players + 1)[players + 1, None]  # a player's tokens share alike
        shares = np.vstack([shares, 0 * base])[players] / sizes
        within = {name: _within(subject, row, donors, name, shares) for name in subject.parts}
        yield within | {"values": np.pad(shares, ((0, width - len(shares)), (0, 0))), "base": base}


def _players(subject: Subject, row: Views) -> Array:
    """Each token's player, or -1. The columns of a history are one, and so is a block."""
    if not subject.layout.is_table:
        return _blocks(int(row.main.lengths[0]))
    players = np.where(subject.layout.widths > 0, np.arange(subject.layout.n_tokens), -1)
    for owners in subject.parts.values():
        players[owners] = owners[0]
    return np.unique(np.append(players, -1), return_inverse=True)[1][:-1] - 1


def _game(subject: Subject, rows: Views, donors: Views, players: Array) -> Game:
    """Pair number i is row i and donor i, each of which start again when they run out."""

    def play(absent: Array, numbers: Array) -> Array:
        tokens = np.pad(absent, ((0, 0), (0, 1)))[:, players]  # player -1 always stays
        pairs = rows.select(numbers % rows.n_rows), donors.select(numbers % donors.n_rows)
        return masked_answers(subject, *pairs, lambda part: tokens[part])

    return play


def _bias(subject: Subject, background: Views, players: Array, n_donors: int) -> Array:
    """A row meets few donors. The background's own mean shares show how untypical those are."""
    count, answers = players.max() + 1, subject.answers(background)
    met = np.arange(n_donors) % len(answers)
    n_pairs = n_donors * math.ceil(min(MANY_EVALS / (2 * count), len(answers)) / n_donors)
    shares = _sampled(_game(subject, background, background.select(met), players), count, n_pairs)
    return _adding_up(shares[0], answers.mean(axis=0) - answers[met].mean(axis=0))


def _within(subject: Subject, row: Views, donors: Views, name: str, shares: Array) -> Array:
    """The shares of a text's words or a history's events. Also revises its fields' shares."""
    columns, blocks = np.unique(subject.parts[name]), _blocks(int(row[name].lengths[0]))
    total = shares[columns].sum(axis=0)

    def without(absent: Array, numbers: Array) -> Array:
        """An event is deleted. A word becomes the mean word, lest the first one get all credit."""
        rows, kept = row.take(0 * numbers), ~absent[:, blocks]
        if subject.layout.columns[columns[0]].kind == "text":
            rows[name].values[~kept.ravel()] = 0
        else:
            rows[name] = Sequences.packed(rows[name].values[kept.ravel()], kept.sum(axis=1))
        return subject.answers(rows)

    if len(columns) > 1:
        players = np.full(len(shares), -1)
        players[columns] = np.arange(len(columns))
        fields = _sampled(_game(subject, row, donors, players), len(columns), 2)[0]
        shares[columns] = _adding_up(fields, total)
    if not blocks.size:
        return shares[:0]
    found = _sampled(without, count := blocks[-1] + 1, max(FEW_EVALS // count, 4))[0]
    return _adding_up((found / np.bincount(blocks)[:, None])[blocks], total)


def _blocks(count: int) -> Array:
    return np.arange(count) * min(count, MAX_PLAYERS) // max(count, 1)


def _adding_up(shares: Array, total: Array) -> Array:
    return shares + (total - shares.sum(axis=0)) / len(shares)


def _exact(game: Game, count: int, n_donors: int) -> tuple[Array, Array]:
    """From every subset of the players. Returns their values, and the answer without any."""
    absent = (np.arange(2**count)[:, None] >> np.arange(count)) % 2 == 1
    answers = game(absent.repeat(n_donors, axis=0), np.tile(np.arange(n_donors), 2**count))
    answers, sizes = answers.reshape(2**count, n_donors, -1).mean(axis=1), (~absent).sum(axis=1)
    # The chance that a given set of so many others precedes a player, in a random order.
    chances = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)] + [0])
    weights = np.where(absent, -chances[sizes, None], chances[sizes - 1, None])
    return weights.T @ answers, answers[-1]


def _sampled(game: Game, count: int, n_donors: int) -> tuple[Array, Array]:
    """The same, if for each donor the players arrive in a random order, and in its reverse."""
    arrivals = np.random.default_rng(0).permuted([range(count)] * n_donors, axis=1)
    arrivals = np.vstack([arrivals, count - 1 - arrivals])
    absent = (arrivals[:, None] >= np.arange(count + 1)[:, None]).reshape(-1, count)
    answers = game(absent, np.tile(np.arange(n_donors), 2).repeat(count + 1))
    answers = answers.reshape(len(arrivals), count + 1, -1)
    gains = np.take_along_axis(np.diff(answers, axis=1), arrivals[:, :, None], axis=1)
    return gains.mean(axis=0), answers[:, 0].mean(axis=0)
