"""The list of the types of column."""

from .base import Column
from .categorical import CategoricalColumn
from .date_spelling import DateSpelling
from .datetime import DatetimeColumn
from .ignored import IgnoredColumn
from .number_spelling import NumberSpelling
from .numeric import NumericColumn
from .sequence import SequenceColumn
from .text import TextColumn

# A training column gets the first type that recognises it. The last takes whatever is left.
COLUMN_TYPES: tuple[type[Column], ...] = (
    NumericColumn,
    DatetimeColumn,
    SequenceColumn,
    IgnoredColumn,
    TextColumn,
    CategoricalColumn,
)

# The name of each type's record in a saved model.
COLUMN_RECORDS = {f"column: {column_type.kind}": column_type for column_type in COLUMN_TYPES}
SPELLING_RECORDS = {"date spelling": DateSpelling, "number spelling": NumberSpelling}
