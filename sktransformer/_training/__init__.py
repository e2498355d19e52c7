"""Fitting the mixture: the loss, the projections, the two solvers, and their use of joblib."""
