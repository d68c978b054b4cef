"""Catchments of river mouths, reaches, puddles or gauges."""
