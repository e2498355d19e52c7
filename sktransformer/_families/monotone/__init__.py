"""A Transformer whose output only rises, or only falls, with some columns of a table."""
