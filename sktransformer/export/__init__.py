"""Fitted models in forms that other programs can run."""

from ._onnx import to_onnx

__all__ = ["to_onnx"]
