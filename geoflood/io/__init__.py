"""Input and output. No other layer opens a data file."""
