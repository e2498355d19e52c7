"""What a family of network declares to the registry."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from .._model.views import PAST
from .profile import Profile
from .recipe import Recipe

Rule = Callable[[Profile], bool]


class Kind(NamedTuple):
    """A family with a choice of sizes, under a name that users can pass to ``kinds``."""

    name: str
    recipe: Callable[[Profile], Recipe]
    can_read: Rule
    is_default: Rule = lambda profile: True  # whether a fit tries it unasked
    view: str | None = None  # one that only this kind reads

    def reads(self, profile: Profile) -> bool:
        is_own_view = profile.view == self.view if self.view else profile.view != PAST
        return is_own_view and self.can_read(profile)

    def made_for(self, profile: Profile) -> Recipe:
        return replace(self.recipe(profile), kind=self.name, view=profile.view)


class Family(NamedTuple):
    name: str  # the ``family`` of its members
    kinds: Sequence[Kind]
    records: dict[str, type]  # the classes that saved models hold, under their names there
    # A member's outputs as short, dense array code: ``definition(xp, member, x, real)``. The tests
    # hold the engines to it, and `export` traces it into an ONNX graph.
    definition: Callable[..., Any]
