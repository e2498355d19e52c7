"""How far a row's answer falls when one of its tokens is taken away."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy import ndarray as Array
from scipy.special import logsumexp

from .._checks import COUNT, check
from .._segments import ranks, row_numbers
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
    readings = read_alike(clf, X)
    first_subject, first_reader = readings[0]
    outputs = np.resize(first_subject.output_numbers(clf, X, target), len(first_reader))
    by_estimator = [
        _importances(subject, reader, outputs, background, max_blocks)
        for subject, reader in readings
    ]
    return np.mean(by_estimator, axis=0)


@dataclass(frozen=True)
class _Blocks:
    """Runs of neighbouring tokens. Each array has an entry for each block of each row."""

    row: Array
    start: Array
    stop: Array
    width: int  # the tokens of the longest row

    @classmethod
    def cut(cls, token_counts: Array, max_blocks: int, width: int) -> "_Blocks":
        """Cut each row into blocks of nearly equal size: single tokens, unless it has too many."""
        n_blocks = np.minimum(token_counts, min(int(max_blocks), width))
        row = row_numbers(n_blocks)
        place = ranks(n_blocks)
        start = place * token_counts[row] // n_blocks[row]
        stop = (place + 1) * token_counts[row] // n_blocks[row]
        return cls(row, start, stop, width)

    def masks(self, which: slice) -> Array:
        """(blocks, width): the tokens that are in each of these blocks."""
        tokens = np.arange(self.width)
        return (self.start[which, None] <= tokens) & (tokens < self.stop[which, None])


def _importances(
    subject: Subject, X: Reader, outputs: Array, background: Any, max_blocks: int
) -> Array:
    """The (rows, tokens) importances of X, for one output of each row."""
    neutral = neutral_row(subject, X, background)
    width = subject.width(X)
    pieces = _pieces(subject.layout.token_dim)
    n_pieces_per_value = pieces[:, 0].sum()

    def measure_chunk(rows: Views, which: slice) -> Array:
        token_counts = subject.token_counts(rows)
        blocks = _Blocks.cut(token_counts, max_blocks, width)
        falls = _summed_falls(subject, rows, outputs[which], neutral, blocks, pieces)

        sizes = blocks.stop - blocks.start
        is_token = np.arange(width) < token_counts[:, None]
        importances = np.zeros((rows.n_rows, width))
        importances[is_token] = np.repeat(falls / sizes / n_pieces_per_value, sizes)
        importances[:, subject.layout.columns_of("ignored")] = 0  # their fall is rounding error
        return importances

    return subject.model.map_rows(X, measure_chunk, subject.estimator.n_jobs, parsed=True)


def _summed_falls(
    subject: Subject, rows: Views, outputs: Array, neutral: Views, blocks: _Blocks, pieces: Array
) -> Array:
    """For each block, how far its row's answer falls without it, summed over the pieces."""
    falls = np.zeros(len(blocks.row))
    if len(falls) == 0:  # every row is empty
        return falls
    truncate = partial(_truncate_softly, beta=subject.model.mixture.beta)
    before = _explained(subject, subject.answers(rows, truncate), outputs)
    copies = rows.select(blocks.row)
    donors = neutral.select(np.zeros_like(blocks.row))
    for piece in pieces:
        answers = masked_answers(subject, copies, donors, blocks.masks, piece, truncate)
        falls += before[blocks.row] - _explained(subject, answers, outputs[blocks.row])
    return falls


def _truncate_softly(outputs: Array, beta: float) -> Array:
    """Logarithmic beyond beta. Plain truncation would hide every change in a confident row."""
    without_infinities = np.nan_to_num(outputs, nan=np.nan)
    excess = np.maximum(np.abs(without_infinities) - beta, 0)
    return outputs.clip(-beta, beta) + np.sign(outputs) * np.log1p(excess)


def _explained(subject: Subject, answers: Array, outputs: Array) -> Array:
    """From (rows, C) answers, the log-odds or the predicted quantity of each row's output."""
    is_chosen = np.arange(answers.shape[1]) == outputs[:, None]
    if subject.has_classes and answers.shape[1] > 2:
        other_classes = np.where(is_chosen, -np.inf, answers)
        return answers[is_chosen] - logsumexp(other_classes, axis=1)
    return answers[is_chosen]


def _pieces(token_dim: int) -> Array:
    """Masks of a token's values: all of them, then halves. Each value is in equally many.

    A head may select a token by some of its values and read the others. If the whole token goes,
    the runner-up steps in and often gives the same answer.
    """
    n_cuts = min((token_dim - 1).bit_length(), MAX_CUTS)
    # Cut c parts the values by bit c of their position.
    halves = (np.arange(token_dim) >> np.arange(n_cuts)[:, None]) % 2 == 1
    return np.vstack([np.ones(token_dim, bool), halves, ~halves])
