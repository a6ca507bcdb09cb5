"""Measures mcphub beside its peers. Run `python -m benchmarks [ROW...]`."""
