"""Every family of network. A new one is a folder with a `Family`, and a line here."""

from . import constant, repeats
from .levels import kinds as levels
from .monotone import member as monotone
from .neighbours import kinds as neighbours
from .past import kinds as past
from .ridge import kinds as ridge
from .transformer import kinds as transformer

_IN_ORDER = [
    past.FAMILY,  # these two come first, since a mixture's first network is of the first kind
    transformer.FAMILY,
    neighbours.FAMILY,
    levels.FAMILY,
    ridge.FAMILY,
    constant.FAMILY,
    repeats.FAMILY,
    monotone.FAMILY,
]
FAMILIES = {family.name: family for family in _IN_ORDER}
KINDS = [kind for family in _IN_ORDER for kind in family.kinds]
