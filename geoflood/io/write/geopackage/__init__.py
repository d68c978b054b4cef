"""Write vector layers as a GeoPackage."""
