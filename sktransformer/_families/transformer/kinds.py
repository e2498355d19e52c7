"""The kinds of Transformer: which data each can read, and where a fit tries it unasked."""

from ..family import Family, Kind
from ..profile import Profile
from . import sizes
from .architecture import Architecture
from .augmentation import Augmentation
from .column_selection import MIN_COLUMNS, SelectionRecipe
from .definition import definition
from .derived import Design
from .network import Transformer
from .seeded import Seeded
from .training import TransformerRecipe

WIDE_TABLE = 32  # columns; beyond about this, "columns" packs several into one token
# Where every step has a token, attention costs the square of their number.
MAX_SET_LENGTH = 32
MAX_BINNED_SET_LENGTH = 16


def _selected(profile: Profile) -> SelectionRecipe:
    return SelectionRecipe(design=Design(sizes.columns, profile, takes_sizes=True))


def _has_narrow_tokens(profile: Profile) -> bool:
    return not (profile.is_table or profile.is_embedded or profile.is_events)


def _can_be_binned(profile: Profile) -> bool:
    return _has_narrow_tokens(profile) and not profile.is_symbolic and profile.n_channels <= 4


def _has_rows_for_each_step(profile: Profile) -> bool:
    """Weights for each step of a series need many more rows than steps."""
    return not profile.is_signal or profile.n_rows > 4 * profile.length


FAMILY = Family(
    name=Transformer.family,
    kinds=[
        Kind("columns", sizes.columns, lambda p: p.is_table),
        Kind("events", sizes.events, lambda p: p.is_events),
        Kind("phrases", sizes.phrases, lambda p: p.is_embedded),
        Kind("motif", sizes.motif, lambda p: p.is_symbols),
        Kind("window", sizes.window, lambda p: p.is_signal),
        Kind(
            "selected",
            _selected,
            can_read=lambda p: p.is_table and p.length > MIN_COLUMNS,
            is_default=lambda p: p.length > WIDE_TABLE,
        ),
        Kind("bins", sizes.bins, lambda p: p.is_table, is_default=lambda p: False),
        Kind("flat", sizes.flat, _has_narrow_tokens, _has_rows_for_each_step),
        Kind(
            "set",
            sizes.token_set,
            can_read=_has_narrow_tokens,
            is_default=lambda p: 1 < p.mean_length <= MAX_SET_LENGTH,
        ),
        Kind(
            "set bins",
            sizes.binned_set,
            can_read=_can_be_binned,
            is_default=lambda p: 1 < p.length <= MAX_BINNED_SET_LENGTH,
        ),
    ],
    records={
        "transformer": Transformer,
        "seeded": Seeded,
        "architecture": Architecture,
        "augmentation": Augmentation,
        "recipe": TransformerRecipe,
    },
    definition=definition,
)
