"""How time and memory grow with cores and data."""
