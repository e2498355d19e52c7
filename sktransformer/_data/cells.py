"""The contents of arrays and data frames as numbers, or the reason why not."""

import datetime as dt
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from itertools import chain
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw
import numpy as np
from numpy import ndarray as Array

from .._checks import is_missing
from .frames import is_pandas, is_plain, is_plain_number

# A time zone's name, or its fixed offset in seconds. None for times without one.
Zone = str | int | None

_EPOCH = dt.datetime(1970, 1, 1)
_QUANTITIES = Real | Decimal | np.bool_ | dt.timedelta | dt.time
_ISO_DATE = re.compile(r"\s*\d{4}-\d\d-\d\d")
_ZONE_FILE = re.compile(r"tzfile\('(?:.*zoneinfo/)?(.+)'\)")  # how dateutil prints a zone


def as_floats(values: Any, name: str) -> Array:
    """float32 if it is that already, and otherwise float64. None, pd.NA and masks become NaN."""
    array = np.asarray(values)
    if array.dtype.kind == "O":
        array = _from_objects(array.flat, name).reshape(array.shape)
    elif array.dtype.kind in "SUT":
        raise strings_error(name, array.flat[0] if array.size else "")
    elif array.dtype.kind == "c":
        raise ValueError(
            f"Complex data not supported: pass the real and imaginary parts of {name}."
        )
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


def strings_error(name: str, example: Any) -> ValueError:
    return ValueError(
        f"{name} holds strings, such as {str(example)[:40]!r}, where numbers are expected. Convert "
        "numbers with pandas.to_numeric. Pass categories and sentences to fit as columns of a data "
        "frame, or use TextEmbedder or SymbolEncoder from sktransformer.preprocessing."
    )


class Cells:
    """One column of a frame from `as_frame`, or of a 2-D array."""

    def __init__(self, table: Any, number: int, table_name: str) -> None:
        self.label: Any = number
        self._objects: list | None = None
        if isinstance(table, np.ndarray):
            self._column, self._is_array = table[:, number], True
        else:
            self._column = table.iloc[:, number] if is_pandas(table) else table[:, number]
            self._is_array = False
            self.label = self._column.name
        self.name = f"Column {self.label!r} of {table_name}"

    @classmethod
    def of_list(cls, values: list, name: str) -> "Cells":
        is_numeric = set(map(type, values)) <= {float, type(None)}
        array = np.array(values, float) if is_numeric else np.fromiter(values, object, len(values))
        cells = cls(array[:, None], 0, "")
        cells.name = name
        return cells

    @property
    def objects(self) -> list:
        """Python's own objects, which are the same from every library. None where missing."""
        if self._objects is None:
            cells = self._to_list()
            types = set(map(type, cells))
            if any(map(_is_sequence_type, types - {tuple})) or (
                types - {type(None)} in ({dict}, {set}) and not self._is_category
            ):
                raise ValueError(
                    f"{self.name} has several values in a cell, where one is expected. Spread them "
                    "over columns, or give a list in every cell, both in fit and afterwards."
                )
            self._objects = cells
            if not types <= {str, int, bool, type(None)}:
                try:
                    self._objects = [c if type(c) is str else _as_object(c) for c in cells]
                except (OverflowError, ValueError) as error:
                    raise _too_late(self.name, error) from error
        return self._objects

    def _to_list(self) -> list:
        try:
            if self._is_array:
                return self._column.tolist()
            if str(self._column.dtype).startswith(("list<", "large_list<", "fixed_size_list<")):
                return self._column.array.__arrow_array__().to_pylist()
            return self._column.to_list()
        except BaseException as error:  # polars' panics are no Exception
            if isinstance(error, KeyboardInterrupt | SystemExit | MemoryError):
                raise
            raise _too_late(self.name, error) from error

    def as_array(self) -> Array:
        return (
            self._column
            if self._is_array
            else nw.to_native(self._column, pass_through=True).to_numpy()
        )

    @property
    def sort(self) -> str:
        """ "number", "time", "category" (by dtype), "sequence", "blank", or else "string"."""
        if self._is_category:
            return "category"
        if self.is_numeric:
            return "blank" if np.isnan(self.numbers()).all() else "number"
        if self._objects is None and any(map(_is_sequence_type, set(map(type, self._to_list())))):
            return "sequence"
        types = set(map(type, self.objects)) - {type(None)}
        if all(issubclass(t, _QUANTITIES) for t in types):
            return "number" if types else "blank"
        with suppress(ValueError):
            if any(self._times()):
                return "time"
        return "string"

    def events(self) -> tuple[Array, dict[str, "Cells"]]:
        """The lengths of a column of sequences, and its fields end to end; "" is a plain list's."""
        cells = self._to_list()
        for cell in cells:
            if not _is_sequence_type(type(cell)) and not is_missing(cell):
                raise ValueError(
                    f"{self.name} holds sequences, but one cell is {cell!r:.40}. Give a list in "
                    "every cell, or None where there are no events."
                )
        rows = [() if is_missing(cell) else _as_list(cell) for cell in cells]
        events = list(chain.from_iterable(rows))
        first = next((event for event in events if event is not None), None)
        try:
            if isinstance(first, Mapping):
                names = sorted({name for event in events if event for name in event}, key=str)
                fields = {
                    str(n): [event.get(n) if event else None for event in events] for n in names
                }
            elif _is_sequence_type(type(first)):
                fields = {str(j): list(own) for j, own in enumerate(zip(*events, strict=True))}
            else:
                fields = {"": events}
        except (TypeError, ValueError, AttributeError) as error:
            raise ValueError(
                f"{self.name} has events of different forms. Give all the same fields."
            ) from error
        return np.fromiter(map(len, rows), np.intp, len(rows)), {
            name: Cells.of_list(values, f"{self.name}, field {name!r}," if name else self.name)
            for name, values in fields.items()
        }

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

    def numbers(self) -> Array:
        """Durations and times of day are in seconds."""
        if not self.is_numeric:
            return as_floats(_from_objects(self.objects, self.name), self.name)
        return as_floats(self._column if self._is_array else self._column.to_numpy(), self.name)

    def clock_seconds(self, zone: Zone) -> Array:
        """Seconds since 1970 on the wall clock of ``zone``."""
        clock = ZoneInfo(zone) if isinstance(zone, str) else dt.timezone(dt.timedelta(0, zone or 0))
        dtype = self._column.dtype
        if zone is None and isinstance(dtype, np.dtype) and dtype.kind == "M":  # far quicker
            return (self.as_array().astype("M8[us]") - np.datetime64(_EPOCH)) / np.timedelta64(
                1, "s"
            )

        def seconds(time: Any) -> float:
            if time is None:
                return np.nan
            if not isinstance(time, dt.datetime):
                time = dt.datetime.combine(time, dt.time())
            if (time.tzinfo is None) != (zone is None):
                raise ValueError(
                    f"{self.name} has times both with and without a time zone, counting those in "
                    f"fit; one is {time}. Convert the column, both for fit and afterwards, with "
                    "pandas.to_datetime(column, utc=True, format='mixed')."
                )
            wall = time if zone is None else time.astimezone(clock).replace(tzinfo=None)
            return (wall - _EPOCH).total_seconds()

        try:
            return np.fromiter(map(seconds, self._times()), float, len(self.objects))
        except OverflowError as error:
            raise _too_late(self.name, error) from error

    def _times(self) -> list:
        """Dates, datetimes and None. Strings are read if they follow ISO 8601."""

        def parsed(cell: Any) -> Any:
            if cell is None or isinstance(cell, dt.date):
                return cell
            with suppress(ValueError):
                if isinstance(cell, str) and (_ISO_DATE.match(cell) or not cell.strip()):
                    return dt.datetime.fromisoformat(cell.strip()) if cell.strip() else None
            raise ValueError(
                f"{self.name} held dates in fit, but now holds {cell!r:.40}. Convert it, as with "
                "pandas.to_datetime."
            )

        return list(map(parsed, self.objects))

    @property
    def _is_category(self) -> bool:
        dtype = self._column.dtype
        if isinstance(self._column, nw.Series):
            return dtype in (nw.Categorical, nw.Enum)
        return dtype.name.startswith(("category", "dictionary<"))

    @property
    def is_typed_as_words_or_dates(self) -> bool:
        """Not so a column of Python objects, which may hold anything."""
        if self._is_array or str(self._column.dtype) == "object":
            return False
        series = nw.from_native(self._column, series_only=True)
        return series.dtype in (nw.String, nw.Datetime, nw.Date)

    @property
    def is_numeric(self) -> bool:
        if isinstance(self._column, nw.Series):
            return is_plain_number(self._column.dtype)
        if self._is_array:
            return is_plain(self._column)
        dtype = self._column.dtype
        return dtype.kind in "fiu" and (isinstance(dtype, np.dtype) or not self._column.hasnans)


def _is_sequence_type(kind: type) -> bool:
    return issubclass(kind, list | tuple | np.ndarray) or hasattr(kind, "to_frame")


def _as_list(cell: Any) -> Any:
    if isinstance(cell, np.ndarray):
        return list(cell) if cell.dtype.kind in "mM" else cell.tolist()
    return cell.to_list() if hasattr(cell, "to_list") else cell


def _too_late(name: str, error: BaseException) -> ValueError:
    return ValueError(
        f"{name} has a value that Python cannot hold ({error}), such as a date beyond the year "
        "9999. Replace it with a missing value."
    )


def _as_object(cell: Any) -> Any:
    if is_missing(cell):
        return None
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return cell.astype(f"{cell.dtype.kind}8[us]").item()
    if hasattr(cell, "to_pydatetime"):  # pandas' Timestamp
        return cell.to_pydatetime(warn=False)
    if hasattr(cell, "to_pytimedelta"):
        return cell.to_pytimedelta()
    if hasattr(cell, "start_time"):  # pandas' Period
        return cell.start_time.to_pydatetime(warn=False)
    return cell if cell.__hash__ else str(cell)


def _from_objects(cells: Iterable, name: str) -> Array:
    def number(cell: Any) -> float:
        if isinstance(cell, str | bytes):
            raise strings_error(name, cell)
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
