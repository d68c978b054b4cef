"""From files to files: one DEM, or a batch of them."""
