"""A convex mixture of Transformer encoders, as a scikit-learn classifier."""

__version__ = "0.1.0"
