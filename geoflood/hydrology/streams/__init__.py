"""Streams: the network, its Strahler order and the height above drainage."""
