"""Fitted models in forms that other programs can run."""

from . import _skl2onnx
from ._onnx import to_onnx

__all__ = ["to_onnx"]

_skl2onnx.register()
