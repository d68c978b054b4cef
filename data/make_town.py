"""Write the made-up town: its terrain, houses, roads and one measure against flooding.

A brook runs east through fields and the town, to a road embankment that has no culvert. Places are
in metres east and north of a point on the south border. Give a folder to write elsewhere.
"""

import sys
from pathlib import Path

import geopandas
import numpy as np
import rasterio
import shapely
from affine import Affine

LEFT, WIDTH, HEIGHT = -100, 600, 380  # the first x, and the cells of 1 m
CRS, WEST, SOUTH = "EPSG:32631", 500_150, 6_100_050  # in the North Sea, where no town is
X, Y = np.meshgrid(LEFT + np.arange(WIDTH) + 0.5, np.arange(HEIGHT)[::-1] + 0.5)
CENTRES = shapely.points(X, Y)
PLOT = 19  # metres of street for each house


def curve(*corners):
    """Return a smooth line near these corners, by Chaikin's corner cutting."""
    corners = np.array(corners, float)
    for _ in range(3):
        steps = np.diff(corners, axis=0)
        inner = np.stack((corners[:-1] + steps / 4, corners[1:] - steps / 4), axis=1)
        corners = np.vstack((corners[0], *inner, corners[-1]))
    return shapely.LineString(corners)


def valley_floor(x):
    """Return the y of the valley's middle."""
    return 186 + 13 * np.sin(x / 62 + 0.6)


ALONG = np.arange(LEFT - 10.0, LEFT + WIDTH + 12, 3)
BROOK = shapely.linestrings(
    ALONG, valley_floor(ALONG) + 4 * np.sin(ALONG / 11 + np.sin(ALONG / 29))
)
EMBANKMENT = curve((470, 380), (452, 260), (452, 130), (474, 0))
STREETS = {
    "Sample Street": curve((196, 226), (260, 206), (330, 212), (395, 244), (455, 250)),
    "Example Lane": curve((195, 150), (260, 136), (330, 142), (395, 152), (455, 140)),
    "Fiction Hill": curve((200, 294), (265, 274), (330, 280), (395, 312), (461, 318)),
    "Pretend Way": curve((200, 82), (260, 68), (330, 74), (395, 84), (463, 72)),
}
OTHER_ROADS = {
    "Mock Road": curve((212, 380), (196, 270), (193, 130), (210, 0)),
    "Model Row": curve((322, 282), (326, 212), (322, 142), (326, 74)),
    "Fable Farm Track": curve((196, 246), (150, 252), (124, 246), (121, 228)),
}
FARM = {"Fable Farm, house": (140, 224, 13, 8, -0.1), "Fable Farm, barn": (102, 232, 18, 10, 0.1)}
POND = shapely.LineString([(400, 197), (424, 200)]).buffer(11)
HEDGES = shapely.MultiLineString(
    [
        [(-40, 380), (-34, 215)],
        [(44, 380), (52, 225)],
        [(-48, 0), (-42, 150)],
        [(128, 380), (130, 254)],
        [(40, 0), (48, 165)],
        [(118, 0), (112, 140)],
        [(282, 380), (280, 312)],
        [(378, 380), (382, 340)],
        [(345, 0), (342, 44)],
    ]
)
MEASURE = [
    {
        "name": "Basin",
        "lower_by": 1.0,
        "slope": 5.0,
        "geometry": curve(
            (134, 162), (160, 160), (160, 204), (108, 206), (106, 168), (134, 162)
        ).convex_hull,
    },
    {
        "name": "Dike",
        "raise_to": 23.0,
        "width": 3.0,
        "slope": 3.0,
        "geometry": curve((168, 70), (180, 120), (180, 190), (180, 240), (166, 284)),
    },
]


def box(x, y, length, depth, angle):
    """Return a rectangle around x and y, turned by an angle in radians."""
    corners = (length * np.array([-1, 1, 1, -1]) + 1j * depth * np.array([-1, -1, 1, 1])) / 2
    corners = corners * np.exp(1j * angle)
    return shapely.polygons(np.column_stack((x + corners.real, y + corners.imag)))


def place_houses(rng):
    """Return the houses by name. They line the streets, but keep off other roads and the brook."""
    houses = {name: box(*place) for name, place in FARM.items()}
    roads = shapely.union_all([*STREETS.values(), *OTHER_ROADS.values()])
    taken = roads.buffer(5) | EMBANKMENT.buffer(14) | BROOK.buffer(9) | POND.buffer(12)
    for name, street in STREETS.items():
        for side, number in (1, 1), (-1, 2):
            for along in np.arange(16, street.length - 10, PLOT):
                here, ahead = (complex(*street.interpolate(along + d).coords[0]) for d in (0, 1))
                length, depth, back, turn = rng.uniform((9, 7, 11.5, -0.05), (14, 10, 15, 0.05))
                middle, angle = here + 1j * side * back * (ahead - here), np.angle(ahead - here)
                house = box(middle.real, middle.imag, length, depth, angle + turn)
                if rng.random() < 0.4:  # a wing into the garden
                    wing = middle + (1j * side * depth / 2 + length / 4) * (ahead - here)
                    house |= box(wing.real, wing.imag, length / 2.5, 7, angle + turn)
                if not house.intersects(taken):
                    houses[f"{number} {name}"] = house
                    number += 2
    return houses


def waves(rng, length):
    """Return smooth noise of about ±1, with hills about `length` apart."""
    angles, phases = rng.uniform(0, 2 * np.pi, (2, 12, 1, 1))
    lengths = length * rng.uniform(0.6, 1.6, (12, 1, 1))
    along = X * np.cos(angles) + Y * np.sin(angles)
    return np.sin(2 * np.pi * along / lengths + phases).sum(axis=0) / 4


def cover(shape, full, fading):
    """Return 1 within `full` metres of a shape, and less and less over `fading` more."""
    around, shares = shape.buffer(full + fading + 1), np.zeros(X.shape)
    west, south, east, north = around.bounds
    near = (west < X) & (east > X) & (south < Y) & (north > Y)
    near[near] = shapely.contains_xy(around, X[near], Y[near])
    share = np.clip(1 - (shapely.distance(shape, CENTRES[near]) - full) / fading, 0, 1)
    shares[near] = share * share * (3 - 2 * share)
    return shares


def shape_terrain(rng, houses):
    """Return the heights: a valley, and on it the plots, the roads and the brook."""
    rural = 1 / (1 + np.exp((X - 200) / 35))  # 1 in the fields, and 0 in the town
    aside = np.abs(Y - valley_floor(X)) / (120 + 118 * rural)  # 1 on the ridges
    hills = np.sin(np.pi / 2 * aside) ** (7 - 4.8 * rural)
    land = 20.6 + 0.6 * (1 - X / 450) + 9 / (1 + np.exp((X + 10) / 55)) + (3.2 + 10 * rural) * hills
    land -= 0.03 * np.maximum(X - 455, 0)
    land += (0.7 + 1.3 * rural) * waves(rng, 130) * hills
    ground = land + (0.02 + 0.22 * np.sqrt(hills)) * waves(rng, 42) + 0.014 * waves(rng, 11)
    ground += 0.3 * cover(HEDGES, 0.3, 2.2)
    for house in houses.values():
        floor = land[cover(house, 0, 1) > 0].mean() + 0.12
        ground += 0.9 * cover(house, 1, 2.5) * (floor - ground)
    roads = shapely.union_all([*STREETS.values(), *OTHER_ROADS.values()])
    ground += cover(roads, 2.5, 1.5) * (land - 0.12 - ground)
    ground -= 0.45 * cover(BROOK, 0.7, 3) + 0.5 * cover(BROOK, 6, 12) + 0.9 * cover(POND, 0, 10)
    crest = np.logaddexp(4 * (land + 0.5), 4 * 22.2) / 4
    return ground + cover(EMBANKMENT, 4, 7) * (crest - ground)


def write_layer(path, rows):
    """Write features, to the centimetre."""
    layer = geopandas.GeoDataFrame(rows, crs=CRS)
    placed = shapely.transform(layer.geometry.array, lambda xy: np.add(xy, (WEST, SOUTH)).round(2))
    path.unlink(missing_ok=True)
    layer.set_geometry(placed, crs=CRS).to_file(path, VERSION="1.2")


def write_town(folder):
    """Write the four files."""
    rng = np.random.default_rng(1)
    houses = place_houses(rng)
    heights = np.round(shape_terrain(rng, houses) * 1024) / 1024  # which compresses well
    place = {"crs": CRS, "transform": Affine(1, 0, WEST + LEFT, 0, -1, SOUTH + HEIGHT)}
    form = {"dtype": "float32", "compress": "deflate", "predictor": 3}
    with rasterio.open(folder / "town.tif", "w", "GTiff", WIDTH, HEIGHT, 1, **place, **form) as dem:
        dem.write(heights.astype(np.float32), 1)
        dem.units = ("m",)
    roads = STREETS | OTHER_ROADS | {"Make-Believe Bypass": EMBANKMENT}
    for name, shapes in ("houses", houses), ("roads", roads):
        write_layer(
            folder / f"town_{name}.gpkg", {"name": [*shapes], "geometry": [*shapes.values()]}
        )
    write_layer(folder / "town_measure.gpkg", MEASURE)


if __name__ == "__main__":
    write_town(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent)
