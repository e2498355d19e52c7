"""What each token contributes to its row's prediction."""

from typing import Any

import numpy as np
from numpy import ndarray as Array
from scipy.special import logsumexp

from .._checks import COUNT, check
from .._segments import ranks
from ._docstrings import filled
from ._masking import masked_answers, neutral_row
from ._subject import Reader, Subject, Views, read_alike

MAX_CUTS = 3  # ways to halve a token; enough to part any two of eight values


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
    {clf}
    {X}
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

    Examples
    --------
    {iris}
    >>> inspection.token_importances(clf, X[:5]).shape
    (5, 4)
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

    def measure(rows: Views, which: slice) -> Array:
        # One entry for each block of each row: its row, and its tokens from `first` to `stop`.
        counts = subject.token_counts(rows)
        n_blocks = np.minimum(counts, min(int(max_blocks), len(places)))
        row, block = np.repeat(np.arange(len(counts)), n_blocks), ranks(n_blocks)
        first, stop = ((block + side) * counts[row] // n_blocks[row] for side in (0, 1))

        def absent(part: slice) -> Array:
            return (first[part, None] <= places) & (places < stop[part, None])

        before = _explained(subject, subject.answers(rows, soften), outputs[which])
        copies, donors, falls = rows.select(row), neutral.select(0 * row), np.zeros(len(row))
        for piece in pieces if len(row) else ():
            after = masked_answers(subject, copies, donors, absent, piece, soften)
            falls += before[row] - _explained(subject, after, outputs[which][row])
        importances, sizes = np.zeros((len(counts), len(places))), stop - first
        importances[places < counts[:, None]] = np.repeat(falls / sizes / pieces[:, 0].sum(), sizes)
        importances[:, subject.layout.columns_of("ignored")] = 0  # their fall is rounding error
        return importances

    return subject.model.map_rows(X, measure, subject.estimator.n_jobs, parsed=True)


def _explained(subject: Subject, scores: Array, outputs: Array) -> Array:
    """Log-odds or a predicted quantity for each row."""
    chosen = np.arange(scores.shape[1]) == outputs[:, None]
    if subject.has_classes and scores.shape[1] > 2:
        return scores[chosen] - logsumexp(np.where(chosen, -np.inf, scores), axis=1)
    return scores[chosen]


def _pieces(d: int) -> Array:
    """Masks of a token's values: all of them, then halves. Each value is in equally many.

    A head may select a token by some of its values and read the others. If the whole token goes,
    the runner-up steps in and often gives the same answer.
    """
    n_cuts = min((d - 1).bit_length(), MAX_CUTS)
    halves = (np.arange(d) >> np.arange(n_cuts)[:, None]) % 2 == 1
    return np.vstack([np.ones(d, bool), halves, ~halves])
