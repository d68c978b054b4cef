"""Correcting the ground before any water runs: one correction a file."""
