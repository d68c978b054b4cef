"""DEM conditioning: the corrections to the ground, before any water runs."""
