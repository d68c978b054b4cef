"""Before and after: what changed between two stored jobs."""
