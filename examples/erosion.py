"""Erode a map that tiles with no seam: rain, move the water, carve where it runs, and repeat."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.colors import LightSource, LinearSegmentedColormap

import geoflood

SIDE, STEPS = 192, 150
RAIN = 1e-4  # the depth that falls in each step
ROUTING = {"connectivity": 8, "boundary": "torus"}

# Noise made of waves repeats at the borders. A quarter of it lies under a sea at height 0.
frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(SIDE, 1 / SIDE)] * 2))
waves = np.fft.fft2(np.random.default_rng(3).normal(size=(SIDE, SIDE)))
start = np.fft.ifft2(waves / np.maximum(frequency, 1) ** 2.3).real
start = 12 * (start - np.quantile(start, 0.25)) / start.std()

rock, water = start.copy(), np.zeros_like(start)
for _ in range(STEPS):
    water = geoflood.move_water(rock, water + RAIN, **ROUTING).to_numpy()
    water[rock < 0] = 0  # the sea swallows it
    steepest = geoflood.drop_total(rock, water=water, exponent=np.inf, **ROUTING).to_numpy()
    # More water carves faster, but never below the cell that it runs to.
    rock -= steepest * np.minimum(0.014 * np.sqrt(water / RAIN), 0.8) * (rock > 0)

land = LinearSegmentedColormap.from_list("land", ["#6a9a55", "#c2bb7e", "#96765a", "#ffffff"])
figure, panels = plt.subplots(1, 2, figsize=(12, 6.4), layout="constrained")
titles = "before, tiled two by two", "after"
for axes, heights, depth, title in zip(panels, (start, rock), (0, water), titles, strict=True):
    tiled = np.tile(heights, (2, 2))
    picture = LightSource().shade(tiled, land, vmin=0, vmax=start.max(), blend_mode="soft")
    picture[np.tile((heights < 0) | (depth > 150 * RAIN), (2, 2)), :3] = 0.2, 0.42, 0.65
    axes.imshow(picture)
    axes.set(title=title, xticks=[], yticks=[])
figure.savefig("erosion.jpg", dpi=100)
