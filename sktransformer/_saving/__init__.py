"""The saved form of a fitted estimator, and the migrations from earlier formats."""
