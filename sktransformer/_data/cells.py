"""The contents of arrays and data frames as numbers, or the reason why not."""

import datetime as dt
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from numbers import Real
from types import NoneType
from typing import Any
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw
import numpy as np
from numpy import ndarray as Array

from .._checks import is_missing
from .._optional import importing
from .frames import is_pandas, is_plain_number
from .levels import factorise

Zone = str | int | None  # a time zone's name, or its fixed offset in seconds, if there is one

_EPOCH, _SECOND = dt.datetime(1970, 1, 1), np.timedelta64(1, "s")
_QUANTITIES = Real | Decimal | np.bool_ | dt.timedelta | dt.time
_ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")
_ZONE_FILE = re.compile(r"tzfile\('(?:.*zoneinfo/)?(\w.*)'\)")  # how dateutil prints a zone
_OUT_OF_RANGE = (
    "has a value that Python cannot hold, such as a date beyond the year 9999 in its time zone. "
    "Replace it with a missing value."
)


def as_floats(values: Any, name: str) -> Array:
    """float32 if it is that already, and otherwise float64. None, pd.NA and masks become NaN."""
    array = np.asarray(values)
    if array.dtype.kind in "OSUT":
        array = _from_objects(array.flat, name).reshape(array.shape)
    elif array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: split {name} into real and imaginary parts.")
    elif array.dtype.kind in "mMV":
        raise ValueError(f"{name} has dtype {array.dtype}. Convert it to a frame, or numbers.")
    array = array.astype(np.float32 if array.dtype == np.float32 else np.float64, copy=False)
    if np.ma.isMaskedArray(values):
        array = np.where(np.ma.getmaskarray(values), np.nan, array)
    if np.isinf(array).any():
        raise ValueError(
            f"{name} contains infinity. Replace it with NaN, which is read as a missing value, or "
            "clip it: put FunctionTransformer(np.nan_to_num) in front of the model."
        )
    return array


def cells_by_column(table: Any, name: str) -> Iterator["Cells"]:
    """For a frame from `as_frame`, or a 2-D array."""
    if isinstance(table, nw.DataFrame):
        columns: Iterable = ((column.name, column) for column in table.iter_columns())
    else:
        columns = table.items() if is_pandas(table) else enumerate(table.T)
    return (Cells(column, f"Column {label!r} of {name}") for label, column in columns)


class Cells:
    """One column of a table, or one field of its events."""

    def __init__(self, column: Any, name: str) -> None:
        self.name, self.column = name, column  # a Series of pandas or narwhals, or a 1-D array
        self._objects: list | None = None
        self._levels: tuple[list[str], Array] | None = None

    @property
    def objects(self) -> list:
        """Python's own objects, which are the same from every library. None where missing."""
        if self._objects is None:
            types = set(map(type, cells := self._to_list())) - {NoneType}
            if not types <= {str, int, bool}:
                if any(map(_is_sequence_type, types - {tuple})) or types in ({dict}, {set}):
                    raise ValueError(
                        f"{self.name} has several values in each cell, where one is expected. "
                        "Spread them over columns, or give lists both in fit and afterwards."
                    )
                cells = [c if type(c) is str else _as_object(c, self.name) for c in cells]
            self._objects = cells
        return self._objects

    @property
    def levels(self) -> tuple[list[str], Array]:
        """As from `factorise`. They take far less memory than the objects, which are let go."""
        self._levels, self._objects = self._levels or factorise(self.objects), None
        return self._levels

    def _to_list(self) -> list:
        column = self.column
        try:  # pandas would go through Arrow's cells one by one, and make arrays of its lists
            if getattr(column.dtype, "storage", "").startswith("pyarrow"):
                return column.array.__arrow_array__().to_pylist()
            return column.tolist() if isinstance(column, np.ndarray) else column.to_list()
        except BaseException as error:  # polars' panics are no Exception
            if isinstance(error, KeyboardInterrupt | SystemExit | MemoryError):
                raise
            raise ValueError(f"{self.name} {_OUT_OF_RANGE}") from error

    @property
    def is_numeric(self) -> bool:
        is_nullable = getattr(self.column.dtype, "kind", "O") in "fiu"  # as pandas' Int64 is
        return is_plain_number(self.column.dtype) or (is_nullable and not self.column.hasnans)

    @property
    def is_duration(self) -> bool:
        return getattr(dtype := self.column.dtype, "kind", "") == "m" or type(dtype) is nw.Duration

    def is_typed(self, *prefixes: str) -> bool:
        """Whether the dtype's name, in whichever library, begins with one of these."""
        return str(self.column.dtype).lower().startswith(prefixes)

    @property
    def sort(self) -> str:
        """One of "number", "time", "category" (by dtype), "sequence", "blank" and "string"."""
        if self.is_typed("categor", "enum", "dictionary<"):
            return "category"
        if self.is_numeric:
            return "blank" if np.isnan(self.numbers()).all() else "number"
        if self._objects is None and any(map(_is_sequence_type, set(map(type, self._to_list())))):
            return "sequence"
        types = set(map(type, self.objects)) - {NoneType}
        if all(issubclass(t, _QUANTITIES) for t in types):
            return "number" if types else "blank"
        with suppress(ValueError):
            are_naive = {not getattr(time, "tzinfo", None) for time in self._times() if time}
            if len(are_naive) == 1 or str not in types:
                return "time"
        return "string"

    def numbers(self) -> Array:
        """Durations and times of day are in seconds."""
        values = self.as_array() if self.is_numeric else _from_objects(self.objects, self.name)
        return as_floats(values, self.name)

    def as_array(self) -> Array:
        native = nw.to_native(self.column, pass_through=True)
        return native if isinstance(native, np.ndarray) else native.to_numpy()

    def lists(self) -> list:
        """The cells of a column of sequences. A missing one has no events."""
        return [c if type(c) is list else _as_list(c, self.name) for c in self._to_list()]

    def events(self) -> tuple[Array, dict[str, "Cells"]]:
        """The lengths of a column of sequences, and its fields end to end. A plain list's is ""."""
        rows, found = self.lists(), {}
        try:
            fields = _by_field(list(chain.from_iterable(rows)))
        except (TypeError, ValueError, AttributeError) as error:
            raise ValueError(f"{self.name} has unlike events. Give all the same fields.") from error
        for name, values in fields.items():
            are_floats = set(map(type, values)) <= {float, np.float64}  # which are read far faster
            array = np.fromiter(values, float if are_floats else object, len(values))
            found[name] = Cells(array, f"{self.name}, field {name!r}," if name else self.name)
        return np.fromiter(map(len, rows), np.intp, len(rows)), found

    @property
    def zone(self) -> Zone:
        """That of the times. Among several, the choice does not depend on the rows' order."""
        zones: set[str | int] = set()
        for time in self._times():
            if (zone := getattr(time, "tzinfo", None)) is not None:
                name = getattr(zone, "key", None) or getattr(zone, "zone", None)  # or pytz's
                name = name or next(iter(_ZONE_FILE.findall(repr(zone))), "UTC")
                zones.add(name if name != "UTC" else int(time.utcoffset().total_seconds()))
        return min(zones, key=str, default=None)

    def clock_seconds(self, zone: Zone) -> Array:
        """Seconds since 1970 on the wall clock of ``zone``."""
        if zone is None and isinstance(dtype := self.column.dtype, np.dtype) and dtype.kind == "M":
            return (np.asarray(self.column, "M8[us]") - np.datetime64(_EPOCH)) / _SECOND  # quicker

        def seconds(time: Any) -> float:
            time = time if isinstance(time, dt.datetime) else dt.datetime.combine(time, dt.time())
            if (time.tzinfo is None) != (zone is None):
                raise ValueError(
                    f"{self.name} has times both with and without a time zone, counting those in "
                    f"fit; one is {time}. Convert the column, both for fit and afterwards, with "
                    "pandas.to_datetime(column, utc=True, format='mixed')."
                )
            wall = time if zone is None else time.astimezone(clock).replace(tzinfo=None)
            return (wall - _EPOCH).total_seconds()

        offset = dt.timedelta(0, zone if isinstance(zone, int) else 0)
        try:
            with importing:  # zoneinfo and pandas may import tzdata
                clock = ZoneInfo(zone) if isinstance(zone, str) else dt.timezone(offset)
                return np.array([seconds(t) if t else np.nan for t in self._times()], float)
        except OverflowError as error:
            raise ValueError(f"{self.name} {_OUT_OF_RANGE}") from error

    def _times(self) -> list:
        """Dates, datetimes and None. Strings are read if they follow ISO 8601."""
        return [c if isinstance(c, dt.date | None) else self._parsed(c) for c in self.objects]

    def _parsed(self, cell: Any) -> dt.datetime | None:
        with suppress(ValueError):
            if isinstance(cell, str) and (_ISO_DATE.match(cell) or not cell.strip()):
                return dt.datetime.fromisoformat(cell.strip()) if cell.strip() else None
        raise ValueError(
            f"{self.name} held dates in fit, but now holds {cell!r:.40}. Convert it with "
            "pandas.to_datetime: give the format of strings, or the unit and origin of numbers."
        )


def _is_sequence_type(kind: type) -> bool:
    return issubclass(kind, list | tuple | np.ndarray) or hasattr(kind, "to_frame")  # a Series


def _as_list(cell: Any, name: str) -> list:
    if isinstance(cell, np.ndarray) and cell.dtype.kind not in "mM" and cell.ndim:
        return cell.tolist()  # of times, it would make integers
    if is_missing(cell) or (_is_sequence_type(type(cell)) and getattr(cell, "ndim", 1) > 0):
        return [] if is_missing(cell) else list(cell)
    raise ValueError(
        f"{name} holds sequences, but one cell is {cell!r:.40}. Give a list in every cell, or None "
        "where there are no events."
    )


def _by_field(events: list) -> dict[str, list]:
    """Events may be records, rows of values, or single values."""
    first = next((event for event in events if not is_missing(event)), None)
    if isinstance(first, Mapping):
        records: list = [{} if is_missing(event) else event for event in events]
        # In the records' own order, whichever row comes first.
        names = dict.fromkeys(chain(*sorted({tuple(record.keys()) for record in records}, key=str)))
        return {str(name): [record.get(name) for record in records] for name in names}
    if _is_sequence_type(type(first)):
        return {str(j): list(field) for j, field in enumerate(zip(*events, strict=True))}
    return {"": events}


def _as_object(cell: Any, name: str) -> Any:
    if is_missing(cell):
        return None
    try:
        if isinstance(cell, np.datetime64 | np.timedelta64):
            return cell.astype(f"{cell.dtype.kind}8[us]").item()
        cell = getattr(cell, "start_time", cell)  # pandas' Period
        if hasattr(cell, "to_pydatetime"):  # its Timestamp
            return cell.to_pydatetime(warn=False)
        if hasattr(cell, "to_pytimedelta"):
            return cell.to_pytimedelta()
    except (OverflowError, ValueError) as error:
        raise ValueError(f"{name} {_OUT_OF_RANGE}") from error
    return cell if cell.__hash__ else str(cell)


def _from_objects(cells: Iterable, name: str) -> Array:
    def number(cell: Any) -> float:
        if type(cell) in (float, int):  # by far the commonest
            return cell
        if isinstance(cell, str | bytes):
            raise ValueError(
                f"{name} holds strings, such as {str(cell)[:40]!r}, where numbers are expected. "
                "Convert numbers with pandas.to_numeric. Pass categories and sentences to fit as "
                "columns of a data frame, or use preprocessing.TextEmbedder or SymbolEncoder."
            )
        if isinstance(cell, dt.timedelta):
            return cell / dt.timedelta(seconds=1)
        if isinstance(cell, dt.date):
            raise ValueError(f"{name} holds dates, where numbers are expected. Drop that column.")
        if isinstance(cell, dt.time):
            return 3600 * cell.hour + 60 * cell.minute + cell.second + cell.microsecond / 1e6
        return np.nan if is_missing(cell) else float(cell)

    try:
        return np.fromiter(map(number, cells), np.float64)
    except TypeError as error:
        raise TypeError(f"{name} holds a value that is not a number: {error}.") from error
    except OverflowError as error:
        raise ValueError(f"{name} holds a number too large for float64. Rescale it.") from error
