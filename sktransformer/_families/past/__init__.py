"""Attention from a row to the earlier rows of its series, and to their targets."""
