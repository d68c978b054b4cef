"""The report: one HTML file with a map, charts and tables, which works offline."""
