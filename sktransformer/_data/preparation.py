"""From the arguments of ``fit`` to the examples that the solvers train on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._model.views import TABLE, Sequences, Views
from .._settings import Settings
from .column_types import Needs, chosen_columns
from .containers import as_container
from .examples import Data, Examples
from .folds import Cuts, deal_by_time, deal_folds, spread_discrete_rows
from .frames import column_names
from .hashing import digest
from .histories import fit_histories
from .reading import Reader, read_training_input
from .scanning import choose_scaling, copy_rows, sample_of, scan_rows
from .targets import Classes, Quantities, Task
from .text import TextColumns, fit_text
from .transform import Expansion, InputTransform
from .weights import Merged, class_factors, count_copies, read_groups, read_weights, weigh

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
        X: Any = known.transform.read(train.X, request.estimator)
    else:
        X = as_container(train.X, "X", settings.channels_first)
    given_weights = read_weights(train.weights, n_rows := len(X.source), "sample_weight")
    task = known.task if known else request.find_task(train.y, given_weights)
    task = task.widened(train.y, n_rows) if known and isinstance(task, Quantities) else task
    targets = task.code(train.y, n_rows, "y")
    factors = _class_factors(request, task, targets, given_weights)
    weights, copies = weigh(given_weights, factors, targets, "X")
    groups = None if train.groups is None else read_groups(train.groups, weights)
    seen = count_copies(given_weights * (weights > 0), given_weights)  # without class weights
    reader = X if known else read_training_input(X, settings, request.needs, seen)

    scan = scan_rows(reader, targets, weights, copies, groups)
    if known:
        transform = known.transform
    else:
        scaling = choose_scaling(reader, scan, settings.standardize, request.needs)
        transform = InputTransform(reader.layout, scaling, *column_names(train.X))
    rows, keys = copy_rows(reader, scan, transform.scaling)
    order = np.lexsort((scan.merged.labels, keys[scan.merged.sources]))
    merged = Merged(*(field[order] for field in scan.merged))
    rows, time_column = rows.select(merged.sources), _time_column(settings, reader)
    layout, own_groups = reader.layout, None if groups is None else groups[merged.sources]

    if time_column is not None and request.needs.is_whole:
        times = rows.values[rows.starts + layout.token_of(time_column), 0]
        dealt = deal_by_time(merged, times, own_groups)
        if not (dealt.timeline and dealt.timeline.earlier.any() and dealt.timeline.later.any()):
            raise ValueError(
                f"time_feature={settings.time_feature!r} leaves no earlier rows to learn from and "
                "later ones to judge: the rows have one time, or all earlier rows share a group "
                "with the later ones. Name another column, or set time_feature=None."
            )
    else:
        strata = np.nan_to_num(targets[merged.sources, 0]) * isinstance(task, Classes)
        units, cuts = (keys if groups is None else groups)[merged.sources], known and known.cuts
        dealt = deal_folds(merged, units, strata.astype(np.intp), groups is not None, cuts)
        if groups is None and request.needs.is_whole and not scan.contents.any():
            dealt = spread_discrete_rows(dealt, rows, layout.is_table and layout.code_counts > 0)
    sources, views = merged.sources[dealt.which], Views({layout.view: rows.select(dealt.which)})
    plan = dealt.weights, dealt.folds, dealt.units, dealt.copies
    examples = Examples(views, targets[sources], *plan, sources)
    data = Data(examples, None, groups is not None or dealt.timeline is not None, dealt.timeline)

    latest = None
    if settings.warns_of_later_rows and request.needs.is_whole and layout.columns_of("datetime"):
        latest = np.fmax.reduce(transform.dates(views.take(slice(None))))
    expansions, views = _fit_expansions(request, known, reader, data, task)
    transform = replace(transform, expansions=expansions, latest=latest)
    views = transform.expand(transform.parse(reader, sources, views))
    sample = {name: sample_of(v.take, v.lengths, v.values.shape[1]) for name, v in views.items()}
    held_out = _validation(request, transform, task, factors) if has_X else None
    return Prepared(
        data=data._replace(train=examples._replace(rows=views), validation=held_out),
        task=task,
        transform=transform,
        cuts=dealt.cuts,
        sample=Views(sample),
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
    if (class_weight := request.settings.class_weight) is None:
        return None
    if not isinstance(task, Classes):
        raise ValueError(
            f"class_weight={class_weight!r} needs one class for each row, but y has several "
            "labels. Use sample_weight instead."
        )
    if isinstance(class_weight, str) and not request.needs.is_whole:
        raise ValueError(
            "class_weight='balanced' needs all the rows, so partial_fit cannot use it. Pass a "
            "dict, as from sklearn.utils.compute_class_weight on a large sample."
        )
    return class_factors(class_weight, task.classes, targets, weights)


def _time_column(settings: Settings, reader: Reader) -> int | None:
    if (chosen := settings.time_feature) is None:
        return None
    is_table = reader.layout.is_table
    (number,) = chosen_columns("time_feature", [chosen], reader.source) if is_table else [0]
    kind = reader.layout.kinds[number] if is_table else "sequence"
    if kind not in ("numeric", "datetime"):
        raise ValueError(
            f"time_feature={chosen!r} must be a table's column of dates or numbers, but it is read "
            f"as {kind!r}. Convert it with pandas.to_datetime; put sequences in a column beside it."
        )
    return number


def _fit_expansions(
    request: Request, known: Known | None, reader: Reader, data: Data, task: Task
) -> tuple[list[Expansion], Views]:
    """What a table's sequences and texts become; and the training rows, beside their words."""
    expansions, rows = list(known.transform.expansions if known else ()), data.train.rows
    if reader.layout.columns_of("sequence") and not known:
        table = rows[TABLE].take(slice(None)).as_table()
        expansions += fit_histories(reader, data.train.sources, table, request.needs)
    old = next((own for own in expansions if isinstance(own, TextColumns)), None)
    # In a later batch of a stream, the embedders have not seen the labels.
    if not reader.layout.columns_of("text") or (old and not request.needs.is_whole):
        return expansions, rows
    text, words = fit_text(reader, data, isinstance(task, Classes), request.embedder)
    if old and old.digest != text.digest:
        raise ValueError(
            "warm_start=True needs the same texts as the first fit, since their embedding has seen "
            "their labels. Use partial_fit for new rows, or set warm_start=False."
        )
    return expansions + [text] * (not old), Views(rows | (old or text).standardised(words))


def _validation(request: Request, transform: InputTransform, task: Task, factors: Any) -> Examples:
    X, y, weights, _ = request.validation
    reader = transform.read(X, request.estimator, "X_val")
    targets = task.code(y, len(reader), "y_val")
    weights = read_weights(weights, len(reader), "sample_weight_val")
    scan = scan_rows(reader, targets, *weigh(weights, factors, targets, "X_val"), None)
    rows, keys = copy_rows(reader, scan, transform.scaling)
    sources, _, weights, copies = scan.merged
    views = transform.parse(reader, sources, Views({reader.layout.view: rows.select(sources)}))
    units = np.unique(keys[sources], return_inverse=True)[1]
    plan = weights, np.zeros(len(sources), np.int32), units, copies
    return Examples(transform.expand(views), targets[sources], *plan, sources)
