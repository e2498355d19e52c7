"""A convex mixture of Transformer encoders, as a scikit-learn classifier."""

from ._classifier import OverparamTransformerClassifier

__version__ = "0.1.0"
__all__ = ["OverparamTransformerClassifier"]
