"""Benchmarks. Run each from the root of the repository, with ``python -m``.

data/      the catalogue of data sets, and how each is read and split
peers/     the models of other libraries that ours are compared with
studies/   what is measured: ``python -m benchmarks.studies.NAME``
results/   the CSV files that the studies write
reports/   tables and pictures, from those files: ``python -m benchmarks.reports``
"""
