"""Vector features on a grid: rasterizing, tracing outlines, and tables in batches."""
