"""Vector input: feature files and spreadsheets, reprojected to the DEM's CRS."""
