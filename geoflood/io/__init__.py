"""The only code that touches GDAL, and the safe way onto the disk."""
