"""What each token contributes to its row's prediction."""

from typing import Any

import numpy as np
from numpy import ndarray as Array
from scipy.special import logsumexp

from .._checks import COUNT, check
from .._segments import ranks
from ._masking import in_chunks, masked, neutral_row, token_counts
from ._subject import Reader, Subject, Views

MAX_CUTS = 3  # ways to halve a token; enough to part any two of eight values


def token_importances(
    clf: Any, X: Any, *, target: Any = None, background: Any = None, max_blocks: int = 256
) -> Array:
    """Measure what each token contributes to its row's prediction.

    A token's importance is how far the log-odds of a class or label fall, or a predicted
    quantity does, when that token is replaced by a neutral one, whole and half at a time.

    Parameters
    ----------
    clf : estimator
        A fitted classifier or regressor of this package, or a pipeline, search, calibration or
        tuned threshold around one.
    X : array-like or list of arrays
        n rows, in any form that ``clf.predict`` accepts.
    target : class, int or None, default=None
        What to explain: a class, or the number of a label or of a regressor's output. None is each
        row's predicted class, or its likeliest label, or a regressor's only output.
    background : same form as X, default=None
        Rows whose mean is the neutral token: the mean at each position if they are equally long,
        and otherwise over all positions; of a categorical column, the commonest level.
        None uses the centre that ``standardize=True`` found,
        which positions in like units share, or else zero. Pass training rows if positions have
        different typical values, as in an image, or if ``standardize=False``.
    max_blocks : int, default=256
        A longer row is cut into this many blocks of neighbouring tokens. Each is replaced as a
        whole, and its tokens share the result equally. A block costs one to seven predictions.

    Returns
    -------
    importances : ndarray of shape (n, l)
        l is the length of the longest row that reaches the classifier, padding included, or the
        number of columns in a table. Padding gets zero.

    See Also
    --------
    TokenImportanceDisplay : Plot one row's importances.
    shap_values : Shares of the prediction that add up to it.
    feature_importances : What each column or channel is worth, over many rows.

    Notes
    -----
    Within ``CalibratedClassifierCV``, this is the mean over its estimators, before calibration.

    A head may select a token by some of its values and read the others. If the whole token goes,
    the runner-up steps in and often gives the same answer. So the token's values are also cut into
    two halves, in up to three ways, and a cut scores the sum of its halves' falls. The importance
    is the mean over the whole token and the cuts, which all agree if the log-odds are additive.

    Truncation would hide every change in a confident row. So here a network's output goes on
    growing beyond ``beta_``, by the logarithm of one plus its excess.

    Importances need not add up to the log-odds. Tokens that repeat each other's evidence each get
    little, since the prediction survives the loss of any one.

    Examples
    --------
    >>> import numpy as np
    >>> from sktransformer import OverparamTransformerClassifier
    >>> from sktransformer.inspection import token_importances
    >>> X = np.random.default_rng(0).normal(size=(200, 4, 2))
    >>> y = X[:, 2, 0] > 0
    >>> clf = OverparamTransformerClassifier(2, n_steps=200, random_state=0).fit(X, y)
    >>> int(token_importances(clf, X).mean(axis=0).argmax())
    2
    """
    importances, subjects = [], Subject.all_in(clf)
    for subject in subjects:
        reader = subject.read(X)
        outputs = np.broadcast_to(subject.output_numbers(clf, X, target), len(reader))
        importances.append(occlude(subject, reader, slice(None), outputs, background, max_blocks))
    Subject.check_alike(subjects, importances)
    return np.mean(importances, axis=0)


def occlude(
    subject: Subject, X: Reader, which: slice, outputs: Array, background: Any, max_blocks: int
) -> Array:
    """The (rows, tokens) importances of these rows of X, for one output of each."""
    check("max_blocks", max_blocks, COUNT)
    neutral = neutral_row(subject, subject.transform.parse(X, slice(1)), background)
    X, outputs, width = X.subset(which), outputs[which], subject.width(X)

    def measure(rows: Views, part: slice) -> Array:
        return _measure(subject, rows, outputs[part], neutral, width, min(int(max_blocks), width))

    return subject.model.map_rows(X, measure, subject.estimator.n_jobs, parsed=True)


def _measure(
    subject: Subject, rows: Views, outputs: Array, neutral: Views, width: int, max_blocks: int
) -> Array:
    # One entry for each block of each row: its row, and its tokens from `first` to `stop`.
    counts, places = token_counts(subject, rows), np.arange(width)
    n_blocks = np.minimum(counts, max_blocks)
    row, block = np.repeat(np.arange(len(counts)), n_blocks), ranks(n_blocks)
    first, stop = ((block + side) * counts[row] // n_blocks[row] for side in (0, 1))

    before, falls = _explained(subject, rows, outputs)[row], np.zeros(len(row))
    pieces = _pieces(subject.layout.token_dim)
    for part in in_chunks(rows, row):
        absent = (first[part, None] <= places) & (places < stop[part, None])
        copies, donors = rows.take(row[part]), neutral.select(0 * row[part])
        for piece in pieces:
            after = _explained(
                subject, masked(subject, copies, donors, absent, piece), outputs[row[part]]
            )
            falls[part] += (before[part] - after) / pieces[:, 0].sum()

    importances, sizes = np.zeros((len(counts), width)), stop - first
    importances[places < counts[:, None]] = np.repeat(falls / sizes, sizes)
    importances[:, subject.layout.columns_of("ignored")] = 0  # their fall is rounding error
    return importances


def _explained(subject: Subject, rows: Views, outputs: Array) -> Array:
    """Log-odds or a predicted quantity for each row, with the truncation softened."""
    mixture = subject.model.mixture

    def soften(out: Array) -> Array:
        excess = np.abs(np.nan_to_num(out, nan=np.nan)) - mixture.beta
        return mixture.truncate(out) + np.sign(out) * np.log1p(np.maximum(excess, 0))

    scores = subject.answers(rows, soften)
    chosen = np.arange(scores.shape[1]) == outputs[:, None]
    if subject.has_classes and scores.shape[1] > 2:
        return scores[chosen] - logsumexp(np.where(chosen, -np.inf, scores), axis=1)
    return scores[chosen]


def _pieces(d: int) -> Array:
    """Masks of a token's values: all of them, then halves. Each value is in equally many."""
    n_cuts = min((d - 1).bit_length(), MAX_CUTS)
    halves = (np.arange(d) >> np.arange(n_cuts)[:, None]) % 2 == 1
    return np.vstack([np.ones(d, bool), halves, ~halves])
