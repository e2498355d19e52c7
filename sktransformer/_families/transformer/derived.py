"""A Transformer for a table that is only known once a network has seen its training rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from numpy import ndarray as Array

from ..._model.views import TABLE
from ..._settings import Settings
from ..profile import Profile
from .training import TransformerRecipe


@dataclass(frozen=True)
class Design:
    """Gives the recipe for such a table."""

    sizes: Callable[[Profile], TransformerRecipe]
    profile: Profile  # of the user's table
    takes_sizes: bool  # whether the user's sizes apply, beside the parameters of training
    settings: Settings | None = None

    def with_settings(self, settings: Settings) -> "Design":
        # Workers get this, and need no function or estimator among the settings.
        plain = replace(settings, beta=None, text_embedder=None, random_state=None)
        return replace(self, settings=plain)

    def recipe(self, kind: str, code_counts: Array) -> TransformerRecipe:
        """``code_counts`` has the number of codes in each column; 0 for a quantity."""
        profile = self.profile.of_table(code_counts)
        recipe = replace(self.sizes(profile), kind=kind, view=TABLE)
        if self.settings is None:
            return recipe
        if self.takes_sizes:
            return recipe.with_settings(self.settings, profile)
        return recipe.with_training_settings(self.settings, profile)
