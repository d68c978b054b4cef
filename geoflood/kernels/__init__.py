"""Compiled building blocks that several subjects share. No I/O, and no dask."""
