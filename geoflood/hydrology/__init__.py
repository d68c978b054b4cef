"""The hydrology, one subject a folder. Heights are dask arrays, with NaN for nodata."""
