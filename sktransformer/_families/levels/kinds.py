"""The sizes of attention to the rows that share a level."""

from ..family import Family, Kind
from ..profile import Profile
from ..transformer import sizes
from ..transformer.derived import Design
from ..transformer.training import TransformerRecipe
from .fitting import LevelRecipe
from .member import LevelAttention, definition

N_BINS = 8  # enough for statistics that are already informative
MIN_ROWS = 1000  # with fewer, a level's own rows say too little


def _readout(profile: Profile) -> TransformerRecipe:
    return sizes.quick_table(profile, N_BINS)


def _levels(profile: Profile) -> LevelRecipe:
    return LevelRecipe(design=Design(_readout, profile, takes_sizes=False))


def _has_many_levels(profile: Profile) -> bool:
    return profile.n_levelled > 0 and profile.n_rows >= MIN_ROWS


FAMILY = Family(
    name=LevelAttention.family,
    kinds=[Kind("levels", _levels, lambda p: p.is_table, _has_many_levels)],
    records={"level attention": LevelAttention},
    definition=definition,
)
