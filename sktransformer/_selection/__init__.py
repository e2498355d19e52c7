"""The practical solver: which networks to fit, and their outer weights. Start at `select`."""
