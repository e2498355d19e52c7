"""Loss, accuracy and cost of our estimators and their peers, on real data."""
