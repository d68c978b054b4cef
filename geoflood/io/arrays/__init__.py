"""Conversion between a caller's arrays and geoflood's chunked rasters."""
