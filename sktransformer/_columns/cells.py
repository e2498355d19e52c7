"""The cells of one column, from any library, as numbers, levels, times or events."""

import datetime as dt
import re
from collections.abc import Iterable, Mapping, Sequence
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
from .levels import factorise
from .number_spelling import NumberSpelling
from .spelling import Spelling

Zone = str | int | None  # a time zone's name, or its fixed offset in seconds, if there is one

_EPOCH = dt.datetime(1970, 1, 1)
_SECOND = np.timedelta64(1, "s")
_QUANTITY_TYPES = Real | Decimal | np.bool_ | dt.timedelta | dt.time  # which `numbers` reads
_ZONE_FILE = re.compile(r"tzfile\('(?:.*zoneinfo/)?(\w.*)'\)")  # how dateutil prints a zone
_OUT_OF_RANGE = (
    "has a value that Python cannot hold, such as a date beyond the year 9999 in its time zone. "
    "Replace it with a missing value."
)


class Cells:
    """One column of a table, or one field of its events."""

    def __init__(self, column: Any, name: str) -> None:
        self.column = column  # a Series of pandas or narwhals, or a 1-D array
        self.name = name  # as messages call it
        self._objects: list | None = None
        self._levels: tuple[list[str], Array] | None = None

    def __len__(self) -> int:
        return len(self.column)

    # What the dtype says

    @property
    def is_numeric(self) -> bool:
        """Whether the cells convert to an array of numbers, without going through objects."""
        dtype = self.column.dtype
        if is_plain_number(dtype):
            return True
        is_nullable_number = getattr(dtype, "kind", "O") in "fiu"  # as pandas' Int64 is
        return is_nullable_number and not self.column.hasnans

    @property
    def is_duration(self) -> bool:
        dtype = self.column.dtype
        return getattr(dtype, "kind", "") == "m" or type(dtype) is nw.Duration

    def is_typed(self, *prefixes: str) -> bool:
        """Whether the dtype's name, in whichever library, begins with one of these."""
        return str(self.column.dtype).lower().startswith(prefixes)

    # What the cells hold

    @property
    def sort(self) -> str:
        """One of "number", "time", "category" (by dtype), "sequence", "blank" and "string"."""
        if self.is_typed("categor", "enum", "dictionary<"):
            return "category"
        if self.is_numeric:
            return "blank" if np.isnan(self.numbers()).all() else "number"
        # Cells that have been read as objects hold no lists.
        if self._objects is None and any(map(_is_sequence_type, _types_of(self._to_list()))):
            return "sequence"
        types = _types_of(self.objects)
        if not types:
            return "blank"
        if all(issubclass(cell_type, _QUANTITY_TYPES) for cell_type in types):
            return "number"
        are_times = all(issubclass(cell_type, dt.date) for cell_type in types)
        return "time" if are_times else "string"

    @property
    def declared_order(self) -> list | None:
        """The categories from the lowest to the highest, if the dtype orders them."""
        dtype = self.column.dtype
        if isinstance(dtype, nw.Enum) or getattr(dtype, "ordered", False):
            return _as_objects(list(dtype.categories), self.name)
        return None

    def read_as(self, spelling: Spelling) -> "Cells":
        """With each string replaced by the number or date that it spells."""
        if self.is_numeric or getattr(self.column.dtype, "kind", "O") in "mM" or self.is_duration:
            return self
        values = spelling.read(self.objects, self.name)
        if values is self._objects:
            return self
        cells = Cells(np.fromiter(values, object, len(values)), self.name)
        cells._objects = values
        return cells

    # As objects and levels

    @property
    def objects(self) -> list:
        """Python's own objects, which are the same from every library. None where missing."""
        if self._objects is None:
            self._objects = _as_objects(self._to_list(), self.name)
        return self._objects

    @property
    def levels(self) -> tuple[list[str], Array]:
        """As from `factorise`. They take far less memory than the objects, which are let go."""
        if self._levels is None:
            self._levels = factorise(self.objects)
        self._objects = None
        return self._levels

    def _to_list(self) -> list:
        column = self.column
        try:  # pandas would go through Arrow's cells one by one, and make arrays of its lists
            if getattr(column.dtype, "storage", "").startswith("pyarrow"):
                return column.array.__arrow_array__().to_pylist()
            return column.tolist() if isinstance(column, np.ndarray) else column.to_list()
        except (KeyboardInterrupt, SystemExit, MemoryError):
            raise
        except BaseException as error:  # polars' panics are no Exception
            raise ValueError(f"{self.name} {_OUT_OF_RANGE}") from error

    # As numbers

    def numbers(self) -> Array:
        """(n,) floats. Durations and times of day are in seconds."""
        if self.is_numeric:
            return as_floats(self.as_array(), self.name)
        if self.is_duration and self.as_array().dtype.kind == "m":  # objects lack nanoseconds
            return self.as_array() / _SECOND
        objects = NumberSpelling().read(self.objects, self.name)
        return as_floats(_objects_as_floats(objects, self.name), self.name)

    def as_array(self) -> Array:
        native = nw.to_native(self.column, pass_through=True)
        return native if isinstance(native, np.ndarray) else native.to_numpy()

    # As events

    def lists(self) -> list:
        """The cells of a column of sequences. A missing one has no events."""
        cells = self._to_list()
        return [cell if type(cell) is list else _as_list(cell, self.name) for cell in cells]

    def events(self) -> tuple[Array, dict[str, "Cells"]]:
        """The lengths of a column of sequences, and its fields end to end. A plain list's is ""."""
        rows = self.lists()
        try:
            values_by_field = _by_field(list(chain.from_iterable(rows)))
        except (TypeError, ValueError, AttributeError) as error:
            raise ValueError(f"{self.name} has unlike events. Give all the same fields.") from error
        cells_by_field = {}
        for field, values in values_by_field.items():
            are_floats = set(map(type, values)) <= {float, np.float64}  # which are read far faster
            array = np.fromiter(values, float if are_floats else object, len(values))
            name = f"{self.name}, field {field!r}," if field else self.name
            cells_by_field[field] = Cells(array, name)
        lengths = np.fromiter(map(len, rows), np.intp, len(rows))
        return lengths, cells_by_field

    # As times

    @property
    def zone(self) -> Zone:
        """That of the times. Among several, the choice does not depend on the rows' order."""
        zoned_times = (time for time in self._times() if getattr(time, "tzinfo", None) is not None)
        return min(set(map(_zone_of, zoned_times)), key=str, default=None)

    @property
    def offsets(self) -> list[int]:
        """Those from UTC that the times have, in seconds, if they name no zone."""
        zones = {_zone_of(time) for time in self._times() if getattr(time, "tzinfo", None)}
        return [] if any(isinstance(zone, str) for zone in zones) else sorted(map(int, zones))

    def clock_seconds(self, zone: Zone, offsets: Sequence[int] = ()) -> Array:
        """(n,) seconds since 1970 on the wall clock of ``zone``.

        Given the ``offsets`` that fit saw, a time that has only an offset keeps its own clock.
        """
        dtype = self.column.dtype
        if zone is None and isinstance(dtype, np.dtype) and dtype.kind == "M":  # needs no objects
            return (np.asarray(self.column, "M8[us]") - np.datetime64(_EPOCH)) / _SECOND
        try:
            with importing:  # zoneinfo and pandas may import tzdata
                clock = _clock_of(zone)
                seconds = [
                    _clock_seconds(time, _own_clock(time, offsets, self.name) or clock, self.name)
                    for time in self._times()
                ]
        except OverflowError as error:
            raise ValueError(f"{self.name} {_OUT_OF_RANGE}") from error
        return np.array(seconds, float)

    def _times(self) -> list:
        """Dates, datetimes and None."""
        time_types = dt.date | None
        times = [None if cell == 0 else cell for cell in self.objects]  # as a spreadsheet's blank
        for cell in times:
            if not isinstance(cell, time_types):
                raise ValueError(
                    f"{self.name} held dates in fit, but now holds {cell!r:.40}. Convert it with "
                    "pandas.to_datetime, and give the unit and origin of its numbers."
                )
        return times


def is_plain_number(dtype: Any) -> bool:
    """Whether this type of any library is one of NumPy's numbers."""
    if isinstance(dtype, nw.dtypes.DType):
        return (dtype.is_float() or dtype.is_integer()) and dtype not in (nw.Int128, nw.UInt128)
    return isinstance(dtype, np.dtype) and dtype.kind in "fiu"


def as_floats(values: Any, name: str) -> Array:
    """float32 if it is that already, and otherwise float64. None, pd.NA and masks become NaN."""
    array = np.asarray(values)
    if array.dtype.kind in "OSUT":  # objects and strings
        array = _objects_as_floats(array.flat, name).reshape(array.shape)
    elif array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: split {name} into real and imaginary parts.")
    elif array.dtype.kind in "mMV":  # durations, dates and records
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


def _objects_as_floats(cells: Iterable, name: str) -> Array:
    def as_number(cell: Any) -> float:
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
        return np.fromiter(map(as_number, cells), np.float64)
    except TypeError as error:
        raise TypeError(f"{name} holds a value that is not a number: {error}.") from error
    except OverflowError as error:
        raise ValueError(f"{name} holds a number too large for float64. Rescale it.") from error


def _types_of(cells: list) -> set[type]:
    return set(map(type, cells)) - {NoneType}


def _as_objects(cells: list, name: str) -> list:
    types = _types_of(cells)
    if types <= {str, int, bool}:
        return cells
    has_lists = any(map(_is_sequence_type, types - {tuple}))  # a tuple may be a level or a group
    if has_lists or types in ({dict}, {set}):
        raise ValueError(
            f"{name} has several values in each cell, where one is expected. Spread them over "
            "columns, or give lists both in fit and afterwards."
        )
    return [cell if type(cell) is str else _as_object(cell, name) for cell in cells]


def _as_object(cell: Any, name: str) -> Any:
    """A hashable value of Python's own, in place of one of NumPy or pandas."""
    if is_missing(cell):
        return None
    try:
        if isinstance(cell, np.datetime64 | np.timedelta64):
            return cell.astype(f"{cell.dtype.kind}8[us]").item()
        cell = getattr(cell, "start_time", cell)  # pandas' Period
        if hasattr(cell, "to_pydatetime"):  # its Timestamp
            return cell.to_pydatetime(warn=False)
        if hasattr(cell, "to_pytimedelta"):  # its Timedelta
            return cell.to_pytimedelta()
    except (OverflowError, ValueError) as error:
        raise ValueError(f"{name} {_OUT_OF_RANGE}") from error
    return cell if cell.__hash__ else str(cell)


def _is_sequence_type(cell_type: type) -> bool:
    is_series = hasattr(cell_type, "to_frame")  # of any library
    return is_series or issubclass(cell_type, list | tuple | np.ndarray)


def _as_list(cell: Any, name: str) -> list:
    if isinstance(cell, np.ndarray) and cell.dtype.kind not in "mM" and cell.ndim:
        return cell.tolist()  # of times, it would make integers
    if is_missing(cell):
        return []
    if _is_sequence_type(type(cell)) and getattr(cell, "ndim", 1) > 0:
        return list(cell)
    raise ValueError(
        f"{name} holds sequences, but one cell is {cell!r:.40}. Give a list in every cell, or None "
        "where there are no events."
    )


def _by_field(events: list) -> dict[str, list]:
    """Events may be records, rows of values, or single values."""
    first = next((event for event in events if not is_missing(event)), None)
    if isinstance(first, Mapping):
        records: list = [{} if is_missing(event) else event for event in events]
        # The fields keep the order that they have in the records, whichever row comes first.
        key_orders = sorted({tuple(record.keys()) for record in records}, key=str)
        keys = dict.fromkeys(chain.from_iterable(key_orders))
        return {str(key): [record.get(key) for record in records] for key in keys}
    if _is_sequence_type(type(first)):
        return {str(j): list(field) for j, field in enumerate(zip(*events, strict=True))}
    return {"": events}


def _own_clock(time: Any, offsets: Sequence[int], name: str) -> dt.tzinfo | None:
    """None if the time is to be converted: it names a zone, or has been put into UTC since fit."""
    if not any(offsets) or getattr(time, "tzinfo", None) is None:
        return None
    zone = _zone_of(time)
    if isinstance(zone, str):
        return time.tzinfo if time.utcoffset().total_seconds() in offsets else None
    if zone or zone in offsets:
        return time.tzinfo
    if len(offsets) > 1:
        raise ValueError(
            f"{name} had local times with several offsets in fit, but {time} is in UTC, so its "
            "local clock is not known. Pass it as in fit, or use tz_convert both times."
        )
    return None


def _zone_of(time: Any) -> str | int:
    """The name of its zone, as zoneinfo, pytz or dateutil holds it; or else its offset."""
    tzinfo = time.tzinfo
    name = getattr(tzinfo, "key", None) or getattr(tzinfo, "zone", None)
    if not name:
        zone_file = _ZONE_FILE.search(repr(tzinfo))
        name = zone_file[1] if zone_file else None
    if name and name != "UTC":
        return name
    return int(time.utcoffset().total_seconds())


def _clock_of(zone: Zone) -> dt.tzinfo | None:
    if zone is None:
        return None
    return ZoneInfo(zone) if isinstance(zone, str) else dt.timezone(dt.timedelta(seconds=zone))


def _clock_seconds(time: dt.date | None, clock: dt.tzinfo | None, name: str) -> float:
    if time is None:
        return np.nan
    if not isinstance(time, dt.datetime):
        time = dt.datetime.combine(time, dt.time())
    if (time.tzinfo is None) != (clock is None):
        raise ValueError(
            f"{name} has times both with and without a time zone, counting those in fit; one is "
            f"{time}. Convert the column, both for fit and afterwards, with "
            "pandas.to_datetime(column, utc=True, format='mixed')."
        )
    if clock is not None:
        time = time.astimezone(clock).replace(tzinfo=None)
    return (time - _EPOCH).total_seconds()
