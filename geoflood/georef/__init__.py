"""Georeferencing: the grid, its axes and CRS, compass directions and height units."""
