"""What the transformers share: their public methods and the saved format."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

# Raise this whenever fitted state, or the way it is read (splitting, hashing), changes meaning,
# and keep reading the older formats.
FORMAT_VERSION = 2


class SequenceTransformer(TransformerMixin, BaseEstimator):
    """A transformer from strings to a list of (l_i, d) float32 arrays."""

    # A subclass defines these two, which may assume that it is fitted.
    _transform: Callable[[Any], list[np.ndarray]]
    _tokenize: Callable[[Any], list[list]]

    def transform(self, X: Any) -> list[np.ndarray]:
        """Turn each row into a sequence of token vectors.

        Parameters
        ----------
        X : list, array, Series or frame of n_samples rows
            As in :meth:`fit`. A missing row is an empty sequence.

        Returns
        -------
        sequences : list of ndarray of shape (l_i, token_dim_)
            One float32 array per row, unpadded.
        """
        check_is_fitted(self)
        return self._transform(X)

    def tokenize(self, texts: Any) -> list[list]:
        """Give the tokens that the rows of each array from :meth:`transform` stand for.

        Parameters
        ----------
        texts : list, array, Series or frame of n_samples rows
            As X in :meth:`fit`.

        Returns
        -------
        tokens : list of list
            Each row's words, word pieces or symbols. A missing symbol is None.
        """
        check_is_fitted(self)
        return self._tokenize(texts)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "format_version_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.allow_nan = True
        tags.input_tags.two_d_array = False
        tags.transformer_tags.preserves_dtype = []
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """Paths become strings, which skops and other operating systems can open."""
        state = super().__getstate__()
        paths = {name: str(value) for name, value in state.items() if isinstance(value, Path)}
        return state | paths | {"_paths": list(paths)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        version = state.get("format_version_", FORMAT_VERSION)
        if version > FORMAT_VERSION:
            raise ValueError(
                f"This {type(self).__name__} was saved in format {version}, but the installed "
                f"sktransformer reads formats up to {FORMAT_VERSION}. Upgrade sktransformer."
            )
        state = dict(state)
        for name in state.pop("_paths", ()):
            state[name] = Path(state[name])
        super().__setstate__(state)

    def _forget_fit(self) -> None:
        """Called first in `fit`, so that a failed fit leaves an unfitted transformer."""
        fitted_names = [name for name in vars(self) if name.endswith("_")]
        for name in fitted_names:
            delattr(self, name)
