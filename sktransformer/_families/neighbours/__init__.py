"""Attention from a row to embedded training rows."""
