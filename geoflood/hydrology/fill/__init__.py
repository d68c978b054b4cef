"""Depression filling: the filled surface, the water depth and the sea."""
