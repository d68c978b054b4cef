"""The steps, on dask arrays of heights with NaN for nodata: one step a file."""
