"""Carve valleys into a noisy dome: rain, route by the squared drop, carve, and repeat."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import LightSource

import geoflood

SIDE, STEPS = 160, 60
ROUTING = {"connectivity": 8, "sea_level": 0}

y, x = np.indices((SIDE, SIDE)) / (SIDE - 1) * 2 - 1
start = 40 * np.cos(x * np.pi / 2) * np.cos(y * np.pi / 2)
start += np.random.default_rng(0).random(start.shape)

rock = start.copy()
for _ in range(STEPS):
    surface = geoflood.fill(rock, **ROUTING)
    sinks = geoflood.find_sinks(surface, dem=rock, **ROUTING)
    weights = geoflood.flow_weights(surface, sinks=sinks, exponent=2, **ROUTING)
    water = geoflood.accumulate(weights).to_numpy()
    steepest = geoflood.drop_total(surface, exponent=np.inf, **ROUTING).to_numpy()
    # More water carves faster, but never below the cell that it runs to.
    rock -= steepest * np.minimum(0.03 * np.sqrt(water), 0.9)

figure, panels = plt.subplots(1, 2, figsize=(10, 5), layout="constrained")
for axes, heights, title in zip(panels, (start, rock), ("before", "after"), strict=True):
    axes.imshow(
        LightSource().shade(heights, plt.cm.gist_earth, vmin=-8, vmax=42, blend_mode="soft")
    )
    axes.set(title=title, xticks=[], yticks=[])
figure.savefig("erosion.jpg", dpi=90)
