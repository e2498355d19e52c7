"""Experiments to set beside the bounds of the paper."""
