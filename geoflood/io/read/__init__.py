"""Raster input: files, URLs and mosaics as lazy dask arrays."""
