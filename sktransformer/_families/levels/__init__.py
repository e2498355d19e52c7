"""A network that reads the mean targets of a table's levels, and of pairs of levels."""
