"""The engine for rasters of any size: chunks, a store for them, and passes over them."""
