"""The rules of streams and catchments, plainly. Row 0 is north. Shares no code with geoflood."""

import math
from collections import Counter
from functools import cache

import numpy as np
from reference import NAMES, STEPS, accumulate, drops, totals_and_weights
from reference_rain import Land


class Streams(Land):
    def __init__(self, heights, least_cells, *routing, **by_name):
        super().__init__(heights, *routing, **by_name)
        self.ways = {cell: list(self.way(cell, self.filled_sinks)) for cell in self.land}
        self.upstream = Counter(passed for way in self.ways.values() for passed in way)
        self.cells = [cell for cell in self.land if self.upstream[cell] >= least_cells]
        self.donors = {c: [d for d in self.cells if self.ways[d][1:2] == [c]] for c in self.cells}
        self.order = cache(self.order)

    def raster(self, value_of, in_sea, nodata):
        raster = np.where(np.isnan(self.heights), nodata, in_sea)
        for cell in self.land:
            raster[cell] = value_of(cell)
        return raster

    def order(self, cell):
        if cell not in self.donors:
            return 0
        orders = [self.order(donor) for donor in self.donors[cell]] or [1]
        return max(orders) + (orders.count(max(orders)) > 1)

    def is_outlet(self, cell):
        return len(self.ways[cell]) == 1

    def step(self, cell):
        """The rows and columns from a cell to its sink."""
        return np.array(STEPS[NAMES[self.filled_sinks[cell]]])

    def reaches(self):
        """Each one's line, and its own cells."""
        heads = [c for c in self.cells if len(self.donors[c]) != 1 and not self.is_outlet(c)]
        lines = []
        for head in heads:
            way = self.ways[head]
            end = next(at for at, c in enumerate(way) if at and (c in heads or self.is_outlet(c)))
            lines.append(way[: end + 1])
        ends = Counter(line[-1] for line in lines)
        return [
            (line, line if self.is_outlet(line[-1]) and ends[line[-1]] == 1 else line[:-1])
            for line in lines
        ]

    def table(self):
        reaches, sizes = self.reaches(), (self.routing["dy"], self.routing["dx"])
        ids = {line[0]: number for number, (line, _) in enumerate(reaches, 1)}
        rows = [
            (
                *(ids[line[0]], ids.get(line[-1], 0), self.order(line[0])),
                sum(math.hypot(*self.step(cell) * sizes) for cell in line[:-1]),
                *(self.upstream[own[-1]] * self.area, self.filled[line[0]], self.filled[line[-1]]),
            )
            for line, own in reaches
        ]
        return np.reshape(rows, (-1, 7))

    def hand(self):
        sea = self.routing["sea_level"]

        def above(cell):
            levels = (self.filled[passed] for passed in self.ways[cell] if passed in self.donors)
            return self.filled[cell] - next(levels, np.nan if sea is None else sea)

        return self.raster(above, 0.0, np.nan)

    def wetness(self, exponent):
        _, weights = totals_and_weights(self.filled, exponent, self.filled_sinks, **self.routing)
        water, _ = accumulate(weights * ~self.sea, boundary=self.boundary)

        def index(cell):
            slope = max(drops(self.filled, cell, **self.routing)) / self.routing["dy"]
            return math.log(water[cell] * math.sqrt(self.area) / max(slope, 0.001))

        return self.raster(index, np.nan, np.nan)

    def targets(self, outlets):
        """The id of each target cell."""
        if outlets == "mouths":
            return {cell: n for n, cell in enumerate(filter(self.is_outlet, self.cells), 1)}
        return {cell: n for n, (_, own) in enumerate(self.reaches(), 1) for cell in own}

    def snapped(self, points, reach):
        """Targets for points of row, column and an area in m² or NaN."""
        targets = {}
        for number, (row, column, area) in enumerate(points, 1):
            apart = {
                c: math.hypot(
                    (c[0] + 0.5 - row) * self.routing["dy"],
                    (c[1] + 0.5 - column) * self.routing["dx"],
                )
                for c in self.cells
            }
            faults = (
                apart
                if math.isnan(area)
                else {c: abs(self.upstream[c] * self.area - area) for c in apart}
            )
            near = [cell for cell in apart if apart[cell] <= reach]
            cell = min(near, key=faults.get, default=(int(row), int(column)))
            if cell in self.ways:
                targets.setdefault(cell, number)
        return targets

    def first_target(self, way, targets):
        return next((targets[cell] for cell in way if cell in targets), 0)

    def catchment_ids(self, targets):
        return self.raster(lambda cell: self.first_target(self.ways[cell], targets), 0, -1)

    def puddle_ids(self, kept):
        def first(cell):
            puddle = self.ids[pit] if (pit := self.pit(cell)) else 0
            while puddle and puddle not in kept:
                puddle = self.below(puddle)
            return puddle

        return self.raster(first, 0, -1)
