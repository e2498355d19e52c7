"""Transformers that turn sentences and symbols into sequences of token vectors."""

from ._symbol_encoder import SymbolEncoder
from ._text_embedder import TextEmbedder

__all__ = ["SymbolEncoder", "TextEmbedder"]
