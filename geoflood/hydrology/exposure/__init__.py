"""Exposure: which buildings, roads and places get wet, and from which rain or sea."""
