"""Runoff: how much of the rain on each cell runs off."""
