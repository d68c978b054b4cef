"""Flooding from the sea: the level that reaches each cell, and the depth of a surge."""
