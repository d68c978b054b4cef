"""Rasters in text files: ASCII grids and XYZ points."""
