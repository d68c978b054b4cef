"""Puddles (depressions): their ids, volumes, spill points and outlines."""
