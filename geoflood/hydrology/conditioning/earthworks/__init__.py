"""Earthworks: dikes, ditches, basins and levelled ground, with side slopes."""
