"""Jobs, from input files to output files: one DEM, or a batch of them."""
