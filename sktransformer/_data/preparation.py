"""From the arguments of ``fit`` to the examples that the solvers train on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._model.views import TABLE, Sequences, Views
from .._settings import Settings
from .column_types import Needs, chosen_columns
from .containers import as_container
from .events import group_by_length
from .examples import Data, Examples
from .folds import Cuts, Dealt, deal_by_time, deal_folds, spread_discrete_rows
from .hashing import digest
from .histories import WideSeries, fit_history
from .names import column_names, other_labels
from .reading import Reader, read_training_input
from .scanning import Scan, choose_scaling, copy_rows, sample_of, scan_rows
from .targets import Classes, Labels, Quantities, Task
from .text import TextColumns, fit_text
from .transform import InputTransform
from .weights import class_factors, count_copies, read_groups, read_weights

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
    series: Sequence[WideSeries] = ()  # the runs of a table's columns that are known to be series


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
    cuts: Cuts | None
    sample: Views  # some training rows, standardised and packed; overlong ones are thinned
    raw: Sequences | None  # in a first call, the first of them as they came
    time_column: int | None
    digest: int  # of the rows, their targets and their weights
    targets: Array  # of each row of X, and ...
    keys: Array  # ... a hash that it shares with the equal rows of its group
    n_distinct: int
    n_effective: float  # the n in beta
    n_copies: int
    total_weight: float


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

    scan = scan_rows(reader, targets, weights, copies, groups)
    transform = known.transform if known else _first_transform(request, reader, scan)
    rows, keys = copy_rows(reader, scan, transform.scaling)
    merged = scan.merged.subset(np.lexsort((scan.merged.labels, keys[scan.merged.sources])))
    rows, time_column = rows.select(merged.sources), _time_column(settings, reader)

    if time_column is not None and request.needs.is_whole:
        times = rows.values[rows.starts + reader.layout.token_of(time_column), 0]
        dealt = deal_by_time(merged, times, None if groups is None else groups[merged.sources])
        _check_timeline(dealt, settings)
    else:
        strata = (np.nan_to_num(targets[merged.sources, 0]) * isinstance(task, Classes)).astype(
            np.intp
        )
        units = (keys if groups is None else groups)[merged.sources]
        dealt = deal_folds(merged, units, strata, groups is not None, known.cuts if known else None)
        if groups is None and not scan.contents.any():
            dealt = spread_discrete_rows(
                dealt, rows, reader.layout.is_table and reader.layout.code_counts > 0
            )
    sources, views = (
        merged.sources[dealt.which],
        Views({reader.layout.view: rows.select(dealt.which)}),
    )
    examples = Examples(
        views, targets[sources], dealt.weights, dealt.folds, dealt.units, dealt.copies, sources
    )
    data = Data(examples, None, groups is not None or dealt.timeline is not None, dealt.timeline)
    transform, views = _expand(request, transform, reader, data, task, is_known=bool(known))
    if (
        settings.warns_of_later_rows
        and request.needs.is_whole
        and reader.layout.columns_of("datetime")
    ):
        transform = replace(
            transform, latest=np.fmax.reduce(transform.dates(views.take(slice(None))))
        )
    else:
        transform = replace(transform, latest=None)
    held_out = _validation(request, transform, task, factors) if has_X else None
    return Prepared(
        data=data._replace(train=examples._replace(rows=views), validation=held_out),
        task=task,
        transform=transform,
        cuts=dealt.cuts,
        sample=Views(
            {name: sample_of(v.take, v.lengths, v.values.shape[1]) for name, v in views.items()}
        ),
        raw=None if known else reader.take(sources[:PROBED_ROWS]),
        time_column=time_column,
        digest=digest([keys[sources], examples.targets, examples.weights, examples.folds]),
        targets=targets,
        keys=keys if groups is None else keys + groups,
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
    weights = weights * ~np.isnan(targets).all(axis=1)  # a row with nothing measured says nothing
    if not weights.any():
        raise ValueError(f"class_weight is zero for every class in {name}.")
    return weights, count_copies(weights, given)


def _first_transform(request: Request, reader: Reader, scan: Scan) -> InputTransform:
    if not scan.lengths[scan.merged.sources].any() and not reader.layout.columns:
        raise ValueError("X is all padding: every token is NaN, or every row is empty.")
    scaling = choose_scaling(
        reader, scan, request.settings.standardize, request.needs, request.series
    )
    X = request.train.X
    return InputTransform(
        reader.layout, column_names(X), scaling, list(request.series), other_labels(X)
    )


def _time_column(settings: Settings, reader: Reader) -> int | None:
    if (chosen := settings.time_feature) is None:
        return None
    if not reader.layout.is_table:
        raise ValueError(
            f"time_feature={chosen!r} names a column of a table, but X holds sequences. Put them "
            "in a column of a data frame, beside the time, or leave time_feature at 'auto'."
        )
    (number,) = chosen_columns("time_feature", [chosen], reader.source)
    kind = reader.layout.columns[number].kind if reader.layout.columns else "numeric"
    if kind not in ("numeric", "datetime"):
        raise ValueError(
            f"time_feature={chosen!r} must be a column of dates or numbers, but it is read as "
            f"{kind!r}. Convert it, as with pandas.to_datetime."
        )
    return number


def _check_timeline(dealt: Dealt, settings: Settings) -> None:
    assert dealt.timeline is not None
    if not (dealt.timeline.earlier.any() and dealt.timeline.later.any()):
        raise ValueError(
            f"time_feature={settings.time_feature!r} leaves no earlier rows to learn from and later "
            "ones to judge: the rows have one time, or all earlier rows share a group with the "
            "later ones. Name another column, or set time_feature=None."
        )


def _expand(
    request: Request,
    transform: InputTransform,
    reader: Reader,
    data: Data,
    task: Task,
    is_known: bool,
) -> tuple[InputTransform, Views]:
    """Fit what a table's sequences and texts become, and give the training rows all their views."""
    layout, sources = reader.layout, data.train.sources
    if not (transform.expansions or layout.columns_of("sequence") or layout.columns_of("text")):
        return transform, data.train.rows
    parsed, expansions = data.train.rows.take(slice(None)), list(transform.expansions)
    if not is_known:
        for numbers in group_by_length(reader.source, layout.columns_of("sequence")):
            expansions.append(
                fit_history(reader, numbers, sources, parsed[TABLE], not request.needs.one_hot)
            )
    old_text = next((own for own in expansions if isinstance(own, TextColumns)), None)
    # In a later batch of a stream, the embedders have not seen the labels.
    if layout.columns_of("text") and (request.needs.is_whole or not old_text):
        text, words = _fit_text(request, transform, reader, data, task)
        if old_text and old_text.digest != text.digest:
            raise ValueError(
                "warm_start=True needs the same texts as the first fit, since their embedding has "
                "seen their labels. Use partial_fit for new rows, or set warm_start=False."
            )
        parsed |= (old_text or text).standardised(words)
        expansions += [] if old_text else [text]
    for expansion in expansions:
        if not expansion.parts.keys() <= parsed.keys():
            parsed |= expansion.parse(reader, sources)
    transform = replace(transform, expansions=expansions)
    return transform, transform.expand(parsed)


def _fit_text(
    request: Request, transform: InputTransform, reader: Reader, data: Data, task: Task
) -> tuple[TextColumns, list[Sequences]]:
    numbers, texts = reader.layout.columns_of("text"), reader.texts(data.train.sources)
    for number, column in zip(numbers, texts, strict=True):
        if not any(text.strip() for text in column):
            name = transform.names[number] if transform.names else number
            raise ValueError(f"Column {name!r} of X holds no words. Remove it from text_features.")
    targets = np.nan_to_num(data.train.targets)
    labels = targets[:, 0].astype(np.intp)
    if not isinstance(task, Classes):  # embedders learn from classes: take quarters
        level = targets @ np.linspace(1, 2, targets.shape[1])
        labels = np.searchsorted(np.quantile(level, [0.25, 0.5, 0.75]), level)
    return fit_text(numbers, texts, labels, list(data.splits()), request.embedder)


def _validation(
    request: Request, transform: InputTransform, task: Task, factors: Array | None
) -> Examples:
    X, y, weights, _ = request.validation
    reader = transform.read(X, request.estimator, "X_val")
    targets = task.code(y, len(reader), "y_val")
    weights = read_weights(weights, len(reader), "sample_weight_val")
    scan = scan_rows(reader, targets, *_weigh(weights, factors, targets, "X_val"))
    rows, keys = copy_rows(reader, scan, transform.scaling)
    sources, _, weights, copies = scan.merged
    views = Views({reader.layout.view: rows.select(sources)})
    if transform.expansions:
        views = views.take(slice(None))
        for expansion in transform.expansions:
            views |= expansion.parse(reader, sources)
    folds, units = (
        np.zeros(len(sources), np.int32),
        np.unique(keys[sources], return_inverse=True)[1],
    )
    return Examples(
        transform.expand(views), targets[sources], weights, folds, units, copies, sources
    )
