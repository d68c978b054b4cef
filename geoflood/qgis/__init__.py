"""What QGIS needs to show the results: styles, a layer file, and a Processing plugin."""
