"""Transformer encoders: members whose every weight is trained by gradient descent."""
