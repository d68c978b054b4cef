"""Finite rain: where a given amount stands and runs, by fill-spill-merge."""
