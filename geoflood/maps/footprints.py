"""Place the assets on the pixels of a picture, once for all its maps."""

from dataclasses import replace

import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from geoflood.array_types import Array
from geoflood.features.geometries import single_parts
from geoflood.features.layers import Rows
from geoflood.hydrology.exposure.assets import Assets
from geoflood.maps.thumbnail import Footprints

_LEAST_PIXELS = 5  # across a shape; a smaller one is a dot
_MOST_FILLED = 0.01  # of the map; a larger polygon would hide the water, and is only outlined
_FAR = 1e6  # pixels


def footprints(assets: Assets, order: Array, cells: tuple[int, int], side: int) -> Footprints:
    """Return the assets on a picture of so many `cells`, whose longer side has `side` pixels.

    Of shapes that overlap, the last in `order` is on top.
    """
    grid = assets.grid
    metres = np.multiply(cells, [sizes[len(sizes) // 2] for sizes in grid.cell_sizes[::-1]])
    shape = np.maximum(np.round(metres * side / metres.max()), 1).astype(int)

    def to_pixels(places: Array) -> Array:
        pixels: Array = np.column_stack(grid.row_column(*places.T)) * shape / cells
        return pixels[:, ::-1].clip(-_FAR, _FAR)

    areas, lines = np.zeros((2, *shape), np.int32)
    dots = [np.zeros((2, 0), np.int32)]
    ordered = replace(assets, shapes=assets.shapes[order])
    for make in ordered.with_shapes(Rows.of({"id": order + 1})).batches:
        table, shapes = make()
        parts, owners = single_parts(shapes.to_shapely())
        parts, numbers = shapely.transform(parts, to_pixels), table["id"][owners]
        least, most = shapely.bounds(parts).reshape(-1, 2, 2)[..., ::-1].transpose(1, 0, 2)
        is_seen = ((most >= 0) & (least <= shape)).all(axis=1)
        is_dot = is_seen & ((most - least).max(axis=1) < _LEAST_PIXELS)
        middles = ((least + most)[is_dot] / 2).clip(0, shape - 1).astype(np.int32)
        dots.append(np.array([middles @ (shape[1], 1), numbers[is_dot]], np.int32))

        parts, numbers = parts[is_seen & ~is_dot], numbers[is_seen & ~is_dot]
        # A polygon that is narrower than two pixels would be all edge.
        area, is_polygon = shapely.area(parts), shapely.get_dimensions(parts) == 2
        is_filled = (area > shapely.length(parts) * 0.9) & (area < _MOST_FILLED * side**2)
        parts[is_polygon & ~is_filled] = shapely.boundary(parts[is_polygon & ~is_filled])
        for canvas, chosen in (areas, is_filled), (lines, ~is_filled):
            if chosen.any():
                pairs = zip(parts[chosen], numbers[chosen].tolist(), strict=True)
                # With the identity, rasterio would warn of a raster that has no place.
                rasterize(pairs, out=canvas, transform=Affine.translation(1e-9, 1e-9))
    return Footprints(areas, lines, np.concatenate(dots, axis=1))
