"""Frozen networks: a wide encoding that no gradient reaches, no layers, and a linear read-out."""
