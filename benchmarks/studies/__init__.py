"""What is measured. Run a study as ``python -m benchmarks.studies.NAME``."""
