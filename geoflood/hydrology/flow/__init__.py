"""Flow routing: directions, weights, accumulation and the wetness index."""
