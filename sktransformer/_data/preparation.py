"""From the arguments of ``fit`` to the examples that the solvers train on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array
from sklearn.exceptions import ConvergenceWarning

from .._checks import warn
from .._model.views import Sequences, Views
from .._segments import bounds
from .._settings import Settings
from .._splitmix import mix
from .column_types import Needs
from .containers import as_container
from .examples import Data, Examples
from .folds import Cuts, deal_folds
from .merging import Merged, merge
from .names import column_names, other_labels
from .order import changes_units, looks_swapped
from .reading import Reader, read_training_input
from .scaling import Scaling, fit_scaling, standardise, without_constants
from .targets import Classes, Labels, Quantities, Task
from .text import fit_text
from .transform import InputTransform
from .weights import class_factors, count_copies, read_groups, read_weights

# Scales, bins and whitening come from a sample of about this many values, and 256 rows at least.
SAMPLE_VALUES = 1 << 19
PROBED_ROWS = 400


class Given(NamedTuple):
    """Rows as the user passed them."""

    X: Any = None
    y: Any = None
    weights: Any = None
    groups: Any = None


class Request(NamedTuple):
    """One call of ``fit`` or ``partial_fit``."""

    settings: Settings
    train: Given
    validation: Given
    estimator: str  # its name, for messages
    find_task: Callable[[Any, Array], Task]  # from y and the sample weights
    embedder: Any  # for text columns
    needs: Needs


class Known(NamedTuple):
    """What an earlier call settled."""

    transform: InputTransform
    task: Task
    cuts: Cuts | None


@dataclass(frozen=True)
class Prepared:
    data: Data
    task: Task
    transform: InputTransform
    cuts: Cuts
    sample: Views  # some training rows, standardised and packed; overlong ones are thinned
    raw: Sequences | None  # in a first call, the first of them as they came
    n_distinct: int
    n_effective: float  # the n in beta
    n_copies: int
    total_weight: float


class _Scan(NamedTuple):
    merged: Merged
    lengths: Array  # of every row
    low: Array  # the extremes of each column of a table, or else of each channel
    high: Array


def prepare(request: Request, known: Known | None = None) -> Prepared:
    settings, train, validation = request[:3]
    has_X, has_y, has_weights = (part is not None for part in validation[:3])
    if has_X != has_y or has_weights > has_X:
        raise ValueError("Pass X_val and y_val together, and sample_weight_val only with both.")
    if known:
        reader = known.transform.read(train.X, request.estimator)
    else:
        container = as_container(train.X, "X", settings.channels_first)
    n_rows = len(reader if known else container.source)
    given_weights = read_weights(train.weights, n_rows, "sample_weight")
    task = known.task if known else request.find_task(train.y, given_weights)
    task = task.widened(train.y, n_rows) if known and isinstance(task, Quantities) else task
    targets = task.code(train.y, n_rows, "y")
    factors = _class_factors(request, task, targets, given_weights)
    weights, copies = _weigh(given_weights, factors, targets, "X")
    groups = None if train.groups is None else read_groups(train.groups, weights)
    if not known:
        # Class weights make no level any commoner.
        seen = count_copies(given_weights * (weights > 0), given_weights)
        reader = read_training_input(container, settings, request.needs, seen)

    scan = _scan(reader, targets, weights, copies, groups)
    if known:
        transform = known.transform
    elif not scan.lengths[scan.merged.sources].any():
        raise ValueError("X is all padding: every token is NaN, or every row is empty.")
    else:
        scaling = _fit_scaling(reader, scan, request)
        names, labels = column_names(train.X), other_labels(train.X)
        transform = InputTransform(reader.layout, names, scaling, labels=labels)

    rows, keys = _standardised(reader, scan.lengths, transform.scaling)
    merged = scan.merged.subset(np.lexsort((scan.merged.labels, keys[scan.merged.sources])))
    rows, targets = rows.select(merged.sources), targets[merged.sources]
    if reader.layout.text_columns:
        transform, rows = _add_text(request, transform, reader, merged, rows, task, targets)
    strata = (targets[:, 0] * isinstance(task, Classes)).astype(np.intp)
    units = (keys if groups is None else groups)[merged.sources]
    dealt = deal_folds(merged, units, strata, groups is not None, known.cuts if known else None)
    examples = Examples(rows.select(dealt.which), targets[dealt.which], dealt.weights, dealt.folds)
    held_out = _validation(request, transform, task, factors) if has_X else None
    return Prepared(
        data=Data(examples, held_out, groups is not None),
        task=task,
        transform=transform,
        cuts=dealt.cuts,
        sample=_sample_views(examples.rows),
        raw=None if known else reader.take(merged.sources[dealt.which[:PROBED_ROWS]]),
        n_distinct=len(merged.labels),
        n_effective=max(float(f"{weights.sum():.12g}"), len(merged.labels), 3),
        n_copies=int(copies.sum()),
        total_weight=float(weights.sum()),
    )


def _class_factors(request: Request, task: Task, targets: Array, weights: Array) -> Array | None:
    class_weight = request.settings.class_weight
    if class_weight is None:
        return None
    if isinstance(task, Labels):
        raise ValueError(
            f"class_weight={class_weight!r} needs one class for each row, but y has several "
            "labels. Use sample_weight instead."
        )
    if isinstance(class_weight, str) and not request.needs.is_whole:
        raise ValueError(
            "class_weight='balanced' needs all the rows, so partial_fit cannot use it. Pass a "
            "dict, as from sklearn.utils.compute_class_weight on a large sample."
        )
    assert isinstance(task, Classes)
    totals = np.bincount(targets[:, 0].astype(np.intp), weights, len(task.classes))
    return class_factors(class_weight, task.classes, totals)


def _weigh(given: Array, factors: Array | None, targets: Array, name: str) -> tuple[Array, Array]:
    """Each row's whole weight, and the observations that it stands for."""
    weights = given if factors is None else given * factors[targets[:, 0].astype(np.intp)]
    if not weights.any():
        raise ValueError(f"class_weight is zero for every class in {name}.")
    return weights, count_copies(weights, given)


def _scan(
    reader: Reader, targets: Array, weights: Array, copies: Array, groups: Array | None = None
) -> _Scan:
    """The first pass over the input."""
    layout = reader.layout
    by_column = layout.is_table and not isinstance(reader.source, list)
    hashes, lengths = np.empty(len(reader), np.uint64), np.empty(len(reader), np.intp)
    low = high = np.full((layout.length if by_column else 1, layout.token_dim), np.nan)
    for part in reader.parts():
        rows = reader.take(part)
        hashes[part], lengths[part] = reader.hashes(part, rows), rows.lengths
        values = rows.values[np.repeat(weights[part] > 0, rows.lengths)].reshape(-1, *low.shape)
        low = np.fmin(low, np.fmin.reduce(values, initial=np.nan))
        high = np.fmax(high, np.fmax.reduce(values, initial=np.nan))
    labels = np.unique(targets, axis=0 if targets.shape[1] > 1 else None, return_inverse=True)[1]
    hashes = hashes if groups is None else mix(hashes + groups)
    return _Scan(merge(hashes, labels.ravel(), weights, copies), lengths, low, high)


def _sample(take: Callable[[slice], Sequences], lengths: Array, d: int) -> Sequences:
    """The first rows, which in the order of their hashes are a fair sample."""
    longest = 4 * max(int(np.median(lengths)), 8)
    n_rows = SAMPLE_VALUES / max(np.minimum(lengths, longest).mean() * d, 1)
    return take(slice(max(int(n_rows), 256))).thinned(longest)


def _sample_views(rows: Views) -> Views:
    main = _sample(rows.main.take, rows.main.lengths, rows.main.values.shape[1])
    return Views(rows.take(slice(len(main.lengths))) | {next(iter(rows)): main})


def _fit_scaling(reader: Reader, scan: _Scan, request: Request) -> Scaling | None:
    settings, layout, (sources, _, weights, _) = request.settings, reader.layout, scan.merged
    sample = _sample(
        lambda part: reader.take(sources[part]), scan.lengths[sources], layout.token_dim
    )
    weights, block = weights[: len(sample.lengths)], sample.as_block()
    if block is not None and looks_swapped(block):
        _warn_of_swapped_axes(reader, settings.channels_first)
    if not settings.standardize:
        _check_unscaled(sample, scan)
        return None
    scaling = fit_scaling(sample, weights, per_position=layout.is_table)
    if block is not None and not layout.is_table:
        own = fit_scaling(sample, weights, per_position=True)
        scaling = own if changes_units(own.scale) else scaling
    if request.needs.is_whole:
        scaling = without_constants(scaling, scan.low, scan.high)
    if not request.needs.flags_gaps:
        scaling = replace(scaling, fill=None)
    is_code = layout.code_counts[:, None] > 0
    return replace(scaling, is_code=is_code) if is_code.any() else scaling


def _warn_of_swapped_axes(reader: Reader, channels_first: bool) -> None:
    if not reader.layout.channels and getattr(reader.source, "ndim", 3) == 3:
        warn(
            f"X is read as {reader.layout.n_tokens} token(s) of {reader.layout.token_dim} values, "
            "but the values within a token run on like a series, so the axes look swapped. If so, "
            f"set channels_first={not channels_first}. aeon's and sktime's (n, d, l) need True."
        )


def _check_unscaled(sample: Sequences, scan: _Scan) -> None:
    sizes = np.abs(sample.values[np.nan_to_num(sample.values) != 0])
    largest = np.fmax.reduce(np.abs([scan.low, scan.high]), axis=None, initial=0)
    if largest > np.finfo(np.float32).max:
        raise ValueError(f"X is too large for float32: it has {largest:g}. Use standardize=True.")
    if sizes.size and largest > 1e6 * float(typical := np.median(sizes)):
        warn(
            f"X has the value {largest:g}, which is too large beside its typical {typical:g} for "
            "training to work. Use standardize=True, or replace such values with NaN.",
            ConvergenceWarning,
        )


def _standardised(reader: Reader, lengths: Array, scaling: Scaling | None) -> tuple[Views, Array]:
    """The second pass, which makes the one float32 copy, and hashes that no unit affects."""
    starts = bounds(lengths)
    values = np.empty((starts[-1], reader.layout.token_dim), np.float32)
    keys = np.empty(len(reader), np.uint64)
    for part in reader.parts():
        rows = reader.take(part)
        rows = standardise(rows._replace(values=rows.values.astype(np.float64)), scaling)
        with np.errstate(over="ignore"):  # only in rows of no weight, or shows in the loss
            values[starts[part.start] : starts[part.stop]] = rows.values
        # Coarse, so that rounding errors change no key. The offset keeps whole numbers off an edge.
        coarse = rows._replace(values=np.floor(rows.values * 1024 + 0.318)) if scaling else rows
        keys[part] = reader.hashes(part, coarse)
    return Views({reader.layout.view: Sequences(values, starts[:-1], lengths)}), keys


def _add_text(
    request: Request,
    transform: InputTransform,
    reader: Reader,
    merged: Merged,
    rows: Views,
    task: Task,
    targets: Array,
) -> tuple[InputTransform, Views]:
    texts, rows = reader.texts(merged.sources), rows.take(slice(None))
    if transform.text and not request.needs.is_whole:  # the embedders have not seen these labels
        return transform, transform.with_words(rows, transform.text.embed(texts))
    labels = targets[:, 0].astype(np.intp)
    if not isinstance(task, Classes):  # embedders learn from classes: take quarters
        level = targets @ np.linspace(1, 2, targets.shape[1])
        labels = np.searchsorted(np.quantile(level, [0.25, 0.5, 0.75]), level)
    for number, column in zip(reader.layout.text_columns, texts, strict=True):
        if not any(text.strip() for text in column):
            name = transform.names[number] if transform.names else number
            raise ValueError(f"Column {name!r} of X holds no words. Remove it from text_features.")
    text, words = fit_text(texts, labels, request.embedder)
    if transform.text and transform.text.digest != text.digest:
        raise ValueError(
            "warm_start=True needs the same texts as the first fit, since their embedding has seen "
            "their labels. Use partial_fit for new rows, or set warm_start=False to fit anew."
        )
    transform = replace(transform, text=transform.text or text)
    return transform, transform.with_words(rows, words)


def _validation(
    request: Request, transform: InputTransform, task: Task, factors: Array | None
) -> Examples:
    X, y, weights, _ = request.validation
    reader = transform.read(X, request.estimator, "X_val")
    targets = task.code(y, len(reader), "y_val")
    weights = read_weights(weights, len(reader), "sample_weight_val")
    merged, lengths, _, _ = _scan(reader, targets, *_weigh(weights, factors, targets, "X_val"))
    rows = _standardised(reader, lengths, transform.scaling)[0].select(merged.sources)
    if transform.text:
        words = transform.text.embed(reader.texts(merged.sources))
        rows = transform.with_words(rows.take(slice(None)), words)
    folds = np.zeros(len(merged.sources), np.int32)
    return Examples(rows, targets[merged.sources], merged.weights, folds)
