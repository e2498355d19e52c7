"""What every type of column does, and what it is told about its training cells."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, cast

from numpy import ndarray as Array

from .cells import Cells
from .spelling import Spelling
from .strings import StringSurvey

# In a smaller batch, cells that are unlike those in fit may be so by chance.
MIN_CELLS_TO_CHECK = 5


@dataclass(frozen=True)
class Column(ABC):
    """A column of a table, or a field of its events, as ``fit`` found it.

    Each subclass is a frozen dataclass. Saved models store its `kind` and its fields by name, so
    a new field needs a default under which saved columns are read as they were.
    """

    kind: ClassVar[str]  # its name in ``feature_types_``
    has_tokens: ClassVar[bool] = False  # a cell also becomes many tokens: words or events
    onnx_refusal: ClassVar[str | None] = None  # what it holds, if ``to_onnx`` cannot export that

    name: str = field(default="", kw_only=True)  # of a field of events, unless it is the only one

    # Any column may be asked for these. Only the types that have them declare and save them.
    one_hot = False
    levels = cast(Sequence[str], ())
    fields = cast(Sequence["Column"], ())

    @classmethod
    @abstractmethod
    def recognises(cls, training: "TrainingCells") -> bool:
        """Whether the cells are of this type, given that no earlier one in the registry took them.

        It must not warn: that is for `fit`.
        """

    @classmethod
    def fit(cls, training: "TrainingCells") -> "Column":
        """Learn how to read these cells. If they are of no use, the result is an ignored column."""
        return cls()

    @property
    def width(self) -> int:
        """How many values of the table a cell becomes."""
        return 1

    @property
    def n_codes(self) -> int:
        """How many codes its value can take; 0 unless the value is a code."""
        return 0

    @property
    def code_counts(self) -> list[int]:
        """`n_codes` for each of its `width` values."""
        return [self.n_codes] * self.width

    def grown(self, cells: Cells) -> "Column":
        """After a later batch of a stream. Its `width` and `code_counts` must stay as they are."""
        return self

    @abstractmethod
    def values(self, cells: Cells) -> Array:
        """The (n, width) numbers that the cells become, before scaling."""

    def field_values(self, cells: Cells) -> Array:
        """As a field of events, the one number for each cell: (n,) or (n, 1)."""
        return self.values(cells)

    def value_names(self, label: str) -> list[str]:
        """A name for each of its `width` values, if the user calls the column ``label``."""
        return [label] * self.width

    def check(self, cells: Cells) -> None:  # noqa: B027 (most types have nothing to check)
        """At prediction, warn or raise if the cells can be read, but are unlike those in fit."""

    def onnx_dtype(self, xp: Any) -> Any:
        """The type of its input in an ONNX graph. ``xp`` is the `Namespace` of `export`."""
        return xp.float64

    def trace(self, xp: Any, cells: Any) -> Any:
        """`values` as operations of ``xp``, from an (n, 1) input of `onnx_dtype`."""
        raise NotImplementedError(f"A {self.kind} column has no ONNX form.")


@dataclass(frozen=True)
class TrainingCells:
    """One column or field in the training rows of non-zero weight, and what is known about it."""

    cells: Cells
    sort: str  # `Cells.sort`, unless a parameter declares the column "category" or "text"
    survey: StringSurvey | None  # of its strings, if they are many and nothing is declared
    copies: Array  # (n,) how many observations each cell stands for
    types: Sequence[type[Column]]  # the registry
    n_distinct_rows: int  # of the whole table
    is_declared_categorical: bool  # it is named in ``categorical_features``
    detects_text: bool  # sentences are text, even if ``text_features`` does not name them
    one_hot: bool  # the networks need a value for each level, in place of one code
    in_stream: bool  # these rows are only the first batch of ``partial_fit``
    spelling: Spelling | None = None  # if its strings are numbers or dates
    hides_rows: bool = False  # a level that names one or two rows must not be kept
    rows: Array | None = None  # (n,) the row that each cell is from, if a row may have several
    is_field: bool = False  # the cells are a field of events, end to end
    is_id: bool = False  # the rest of the table shows that its levels only name the rows

    @property
    def has_many_levels(self) -> bool:
        """Whether it has more than `FEW_LEVELS` levels, and no parameter says what it is."""
        return self.survey is not None

    def check_not_blank_in_stream(self) -> None:
        """For a column that shows nothing, and whose type cannot be learned later."""
        if self.in_stream and not self.is_field:
            raise ValueError(
                f"{self.cells.name} is blank in the first batch, so partial_fit could never read "
                "it. Start with a batch that shows its usual values, or drop it."
            )

    def recognise(self) -> type[Column]:
        """The first type in the registry that takes these cells."""
        return next(column_type for column_type in self.types if column_type.recognises(self))
