"""The data sets: their catalogue, and how each is read and split."""
