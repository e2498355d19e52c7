"""From the arguments of ``fit`` to the examples that the solvers train on."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from .._model.views import TABLE, Sequences, Views
from .._segments import common_size
from .._settings import Settings
from .column_types import Needs, chosen_columns
from .constraints import Constraints
from .containers import as_container
from .discreteness import Table
from .examples import Data, Examples
from .frames import column_names
from .histories import fit_histories
from .panel import Panel, fit_panel
from .reading import Layout, Reader, read_training_input
from .relations import find_relations
from .scanning import (
    Scan,
    choose_scaling,
    continue_scaling,
    copy_rows,
    find_ranges,
    sample_of,
    scan_rows,
)
from .splits import inner_splits
from .targets import Classes, Quantities, Task
from .text import fit_text
from .transform import InputTransform
from .units import (
    Units,
    ages_of,
    number_units,
    strata_of,
    time_blocks,
    units_of_groups,
    units_of_table,
)
from .weights import Merged, class_factors, count_copies, read_groups, read_weights, weigh

PROBED_ROWS = 400  # enough to tell a series from a table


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
    """What an earlier call of a stream settled."""

    transform: InputTransform
    task: Task


@dataclass(frozen=True)
class Prepared:
    data: Data
    task: Task
    transform: InputTransform
    sample: Views  # some training rows, standardised and packed; overlong ones are thinned
    raw: Sequences | None  # in a first call, the first of them as they came
    time_column: int | None
    targets: Array  # of each row of X
    keys: Array  # for each row of X, a hash that it shares with the equal rows of its group
    n_distinct: int
    n_effective: float  # the n in beta
    n_copies: int
    total_weight: float
    constraints: Constraints | None = None  # from ``monotonic_cst``


def prepare(request: Request, known: Known | None = None) -> Prepared:
    settings = request.settings
    given = request.train
    _check_validation_arguments(request.validation)
    if known:
        transform = known.transform.grown(given.X, request.estimator)
        X: Any = transform.read(given.X, request.estimator)
    else:
        X = as_container(given.X, "X", settings.channels_first)

    # The targets, weights and groups.
    n_rows = len(X.source)
    sample_weights = read_weights(given.weights, n_rows, "sample_weight")
    task = known.task if known else request.find_task(given.y, sample_weights)
    if known and isinstance(task, Quantities):
        task = task.widened(given.y, n_rows)
    targets = task.code(given.y, n_rows, "y")
    factors = _class_factors(request, task, targets, sample_weights)
    weights, copies = weigh(sample_weights, factors, targets, "X")
    groups = None if given.groups is None else read_groups(given.groups, weights)

    # The rows, standardised, with their copies merged.
    if known:
        reader = X
    else:  # class weights say nothing on how often a level occurs
        occurrences = count_copies(np.where(weights > 0, sample_weights, 0), sample_weights)
        reader = read_training_input(X, settings, request.needs, occurrences)
    scan = scan_rows(reader, targets, weights, copies, groups)
    if known:
        transform = replace(transform, scaling=continue_scaling(reader, scan, transform.scaling))
    else:
        scaling = choose_scaling(reader, scan, settings.standardize, request.needs)
        transform = InputTransform(reader.layout, scaling, *column_names(given.X))
    rows, keys = copy_rows(reader, scan, transform.scaling)
    time_column = _time_column(settings, reader)
    data = _arrange(request, reader, scan, rows, keys, targets, groups, task, time_column)

    # What a table's dates, histories and texts become.
    views = data.train.rows
    if not known:
        transform, views = _fit_expansions(request, transform, reader, data, task)
    if settings.series_features is not None:
        assert time_column is not None
        if groups is not None:
            raise ValueError(
                "groups conflicts with series_features, under which a row sees the earlier targets "
                "of its series. Leave out groups, or to predict new groups, series_features."
            )
        panel = _fit_panel(request, reader, time_column, task, targets, weights)
        transform = replace(transform, expansions=[*transform.expansions, panel])
    views = transform.expand(transform.parse(reader, data.train.sources, views))
    examples = data.train._replace(rows=views)
    if transform.panel:
        examples = transform.panel.at_every_distance(examples)
    data = data._replace(train=examples)
    if request.validation.X is not None:
        validation = _validation(request, transform, task, factors, time_column)
        data = data._replace(validation=validation)

    n_distinct = len(scan.merged.sources)
    samples = {
        name: sample_of(view.take, view.lengths, view.values.shape[1])
        for name, view in views.items()
    }
    return Prepared(
        data=data,
        task=task,
        transform=transform,
        sample=Views(samples),
        raw=None if known else reader.take(data.train.sources[:PROBED_ROWS]),
        time_column=time_column,
        targets=targets,
        keys=keys if groups is None else keys + groups,
        n_distinct=n_distinct,
        n_effective=max(float(f"{weights.sum():.12g}"), n_distinct, 3),
        n_copies=int(copies.sum()),
        total_weight=float(weights.sum()),
    )


def with_relations(prepared: Prepared) -> Prepared:
    """A table, with a further column for each relation that is found among its columns."""
    transform = prepared.transform
    data = prepared.data
    is_barred = np.zeros(transform.layout.length, bool)
    if prepared.constraints:  # a constrained column may reach the output in only one way
        is_barred |= prepared.constraints.is_hidden
    if prepared.time_column is not None:  # a network may have to do without it
        is_barred[transform.layout.token_of(prepared.time_column)] = True
    relations = find_relations(data.train, transform.layout, is_barred, transform.tail)
    if relations is None:
        return prepared
    data = data._replace(train=data.train._replace(rows=relations.extend(data.train.rows)))
    if data.validation:
        rows = relations.extend(data.validation.rows)
        data = data._replace(validation=data.validation._replace(rows=rows))
    return replace(
        prepared,
        data=data,
        transform=replace(transform, relations=relations),
        sample=relations.extend(prepared.sample),
    )


def _arrange(
    request: Request,
    reader: Reader,
    scan: Scan,
    rows: Sequences,
    keys: Array,
    targets: Array,
    groups: Array | None,
    task: Task,
    time_column: int | None,
) -> Data:
    """Put the merged rows in the order of their keys, and find their units."""
    layout = reader.layout
    order = np.lexsort((scan.merged.labels, keys[scan.merged.sources]))
    merged = Merged(*(field[order] for field in scan.merged))
    rows = rows.select(merged.sources)
    keys = keys[merged.sources]
    has_classes = isinstance(task, Classes)
    strata = strata_of(targets[merged.sources], has_classes)

    ages = None
    if time_column is not None and not request.needs.is_stream:
        ages = ages_of(rows.column(layout.token_of(time_column)))
    units = Units(np.arange(len(keys)), merged.weights, number_units(keys, strata), merged.copies)
    if groups is not None:
        hashes = units_of_groups(groups[merged.sources], keys, strata if has_classes else None)
        units = units._replace(units=number_units(hashes, strata))
    elif ages is not None:
        units = units._replace(units=time_blocks(ages))
    elif not request.needs.is_stream and common_size(scan.lengths):
        table = _as_table(rows.values.reshape(len(scan.lengths), -1), merged.sources, layout)
        units = units_of_table(
            merged, table, keys, scan.contents[merged.sources], strata, has_classes
        )

    sources = merged.sources[units.rows]
    views = Views({layout.view: rows.select(units.rows)})
    examples = Examples(views, targets[sources], units.weights, units.units, units.copies, sources)
    return Data(examples, has_groups=groups is not None, ages=ages, is_in_sample=units.is_in_sample)


def _as_table(values: Array, rows: Array, layout: Layout) -> Table:
    """Equally long sequences count as a table of numbers."""
    columns = np.arange(values.shape[1])
    if not layout.is_table:
        return Table(values, rows, columns, np.zeros(len(columns), bool), owners=columns)
    owners = np.repeat(np.arange(layout.n_tokens), layout.widths)
    return Table(values, rows, columns, layout.code_counts > 0, owners)


def _check_validation_arguments(validation: Given) -> None:
    has_X = validation.X is not None
    has_y = validation.y is not None
    if has_X != has_y or (validation.weights is not None and not has_X):
        raise ValueError("Pass X_val and y_val together, and sample_weight_val only with both.")


def _class_factors(request: Request, task: Task, targets: Array, weights: Array) -> Array | None:
    class_weight = request.settings.class_weight
    if class_weight is None:
        return None
    if not isinstance(task, Classes):
        raise ValueError(
            f"class_weight={class_weight!r} needs one class for each row, but y has several "
            "labels. Use sample_weight instead."
        )
    if isinstance(class_weight, str) and request.needs.is_stream:
        raise ValueError(
            "class_weight='balanced' needs all the rows, so partial_fit cannot use it. Pass a "
            "dict, as from sklearn.utils.compute_class_weight on a large sample."
        )
    return class_factors(class_weight, task.classes, targets, weights)


def _time_column(settings: Settings, reader: Reader) -> int | None:
    chosen = settings.time_feature
    if chosen is None:
        return None
    number = 0
    kind = "sequence"
    if reader.layout.is_table:
        (number,) = chosen_columns("time_feature", [chosen], reader.source)
        kind = reader.layout.kinds[number]
    if kind not in ("numeric", "datetime"):
        raise ValueError(
            f"time_feature={chosen!r} must be a table's column of dates or numbers, but it is read "
            f"as {kind!r}. Convert it with pandas.to_datetime; put sequences in a column beside it."
        )
    return number


def _fit_panel(
    request: Request, reader: Reader, time_column: int, task: Task, targets: Array, weights: Array
) -> Panel:
    settings = request.settings
    keys = sorted(chosen_columns("series_features", settings.series_features, reader.source))
    rows = np.flatnonzero(weights)
    first_target = task.loss.as_means(targets[rows])[:, 0]
    sizes = np.ones((len(targets), 1))
    if isinstance(task, Quantities):
        sizes = task.sizes(request.train.y, len(targets))
    return fit_panel(reader, keys, time_column, rows, first_target, sizes[rows], settings.horizon)


def _fit_expansions(
    request: Request, transform: InputTransform, reader: Reader, data: Data, task: Task
) -> tuple[InputTransform, Views]:
    """The transform with its histories and texts; and the training rows, beside their words."""
    layout = reader.layout
    rows = data.train.rows
    expansions: list = []
    time_column = _time_column(request.settings, reader)
    if layout.is_table and layout.length and transform.scaling and not request.needs.is_stream:
        transform = replace(transform, ranges=find_ranges(layout, rows[TABLE], time_column))
    if layout.columns_of("sequence"):
        table = rows[TABLE].take(slice(None)).as_table()
        expansions += fit_histories(reader, data.train.sources, table, request.needs, time_column)
    if layout.columns_of("text"):
        has_classes = isinstance(task, Classes)
        splits = list(inner_splits(data))
        text, words = fit_text(reader, data.train, splits, has_classes, request.embedder)
        expansions.append(text)
        rows = Views(rows | text.standardised(words))
    return replace(transform, expansions=expansions), rows


def _validation(
    request: Request,
    transform: InputTransform,
    task: Task,
    factors: Array | None,
    time_column: int | None,
) -> Examples:
    given = request.validation
    reader = transform.read(given.X, request.estimator, "X_val")
    targets = task.code(given.y, len(reader), "y_val")
    sample_weights = read_weights(given.weights, len(reader), "sample_weight_val")
    weights, copies = weigh(sample_weights, factors, targets, "X_val")
    scan = scan_rows(reader, targets, weights, copies, None)
    merged = scan.merged
    rows, keys = copy_rows(reader, scan, transform.scaling)
    rows = rows.select(merged.sources)
    if time_column is None:
        units = np.unique(keys[merged.sources], return_inverse=True)[1]
    else:
        times = rows.column(reader.layout.token_of(time_column))
        units = time_blocks(ages_of(times))
    parsed = transform.parse(reader, merged.sources, Views({reader.layout.view: rows}))
    return Examples(
        rows=transform.expand(parsed),
        targets=targets[merged.sources],
        weights=merged.weights,
        units=units,
        copies=merged.copies,
        sources=merged.sources,
    )
