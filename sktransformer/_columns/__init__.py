"""The types of column of a table: one class for each, in a file of its own.

`base.Column` says what a type must do, and `registry` lists the types. Everything here sees one
column at a time. What takes the whole table is in `_data`, which imports this package.
"""
