"""Output: GeoTIFF, GeoPackage and CSV, published only when complete."""
