"""Fitting the mixture. Each family of member has a `Recipe`, and each solver is a `Solver`."""
