"""Compiled loops over plain arrays: one algorithm a file, no I/O, no dask."""
