"""Water that moves in steps, as in an erosion simulator."""
