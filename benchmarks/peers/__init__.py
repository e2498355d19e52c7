"""The models of other libraries that ours are compared with, by type of data."""
