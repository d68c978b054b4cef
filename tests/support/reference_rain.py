"""The rules of finite rain, plainly: each portion of water is poured, and followed until it rests.

Row 0 is north, and heights are in metres. Shares no code with geoflood.
"""

import math
from collections import defaultdict
from itertools import combinations

import numpy as np
from reference import (
    NAMES,
    drain_cells,
    fill,
    names,
    neighbour,
    puddles,
    sinks_and_steps,
    valid_cells,
)


class Hollow:
    def __init__(self, cells, parts=()):
        self.cells, self.parts, self.water = cells, parts, 0.0  # besides that of its parts
        self.brim = self.across = self.merged = self.cell_across = None
        self.spilt = 0.0


class Land:
    def __init__(self, heights, connectivity=4, sea_level=None, dx=1, dy=1, boundary="edge"):
        routing = {"connectivity": connectivity, "sea_level": sea_level, "dx": dx, "dy": dy}
        self.routing = routing = routing | {"boundary": boundary}
        self.boundary, self.drains = boundary, drain_cells(heights, connectivity, boundary)
        self.heights, self.connectivity, self.area = heights.astype(float), connectivity, dx * dy
        self.filled = fill(heights, connectivity, sea_level, boundary)
        self.ground_sinks, _ = sinks_and_steps(heights, **routing)
        self.filled_sinks, _ = sinks_and_steps(self.filled, heights, **routing)
        table, self.ids = puddles(self.filled, heights, connectivity, boundary)
        inland = table[~np.isnan(table[:, 6])]
        self.spills = {int(row[0]): (int(row[7]), int(row[6])) for row in inland}
        self.sea = (self.ids > 0) & ~np.isin(self.ids, list(self.spills))
        self.count = len(table)
        self.land = [cell for cell in valid_cells(heights) if not self.sea[cell]]
        self.volumes = {
            puddle: self.volume(self.cells_of(puddle), self.filled[spill])
            for puddle, spill in self.spills.items()
        }

    def cells_of(self, puddle):
        return [cell for cell in self.land if self.ids[cell] == puddle]

    def neighbour(self, cell, name):
        return neighbour(self.heights, cell, name, self.boundary)

    def around(self, cell):
        others = (self.neighbour(cell, name) for name in names(self.connectivity))
        return [other for other in others if other]

    def volume(self, cells, level):
        return self.area * sum(max(float(level) - self.heights[cell], 0) for cell in cells)

    def way(self, cell, sinks):
        """The cells from this one on, until the water stops or has left."""
        while cell and not self.sea[cell]:
            yield cell
            cell = sinks[cell] and self.neighbour(cell, NAMES[sinks[cell]])

    def pit(self, cell):
        """The first cell of the pit that it runs to, or None."""
        *_, last = self.way(cell, self.ground_sinks)
        if self.ground_sinks[last] or last in self.drains:
            return None
        flat = [last]
        for member in flat:
            level = (c for c in self.around(member) if self.heights[c] == self.heights[last])
            flat += [other for other in level if other not in flat]
        return min(flat)

    def overflow_way(self, puddle):
        """The cells that its overflow passes, and the pit that it then runs to."""
        passed = []
        for cell in self.way(self.spills[puddle], self.filled_sinks):
            if self.ids[cell]:
                return [*passed, *self.way(cell, self.ground_sinks)], self.pit(cell)
            passed.append(cell)
        return passed, None

    def below(self, puddle):
        pit = self.overflow_way(puddle)[1]
        return self.ids[pit] if pit else 0

    def inflows(self, given, volumes=None):
        """What reaches each puddle, and under 0 what leaves."""
        volumes, inflows = volumes or self.volumes, defaultdict(float)
        for cell in self.land:
            pit, water = self.pit(cell), given[cell]
            puddle = self.ids[pit] if pit else 0
            while puddle and water > 0:
                room = max(volumes[puddle] - inflows[puddle], 0)
                inflows[puddle] += water
                puddle, water = self.below(puddle), water - room
            inflows[0] += max(water, 0)
        return inflows

    def upstream_areas(self):
        return self.inflows(np.full(self.ids.shape, self.area), dict.fromkeys(self.spills, 0))

    def hollows(self):
        """Each pit's hollow, linked to those that it merges into."""
        pit_of = {cell: self.pit(cell) for cell in self.land if self.ids[cell]}
        first = {pit: Hollow([c for c in pit_of if pit_of[c] == pit]) for pit in pit_of.values()}
        passes = sorted(
            (max(self.heights[one], self.heights[other]), one, other)
            for one, other in combinations(pit_of, 2)
            if other in self.around(one)
        )
        joined = dict(first)
        for height, *cells in passes:
            one, other = (joined[pit_of[cell]] for cell in cells)
            if one is not other:
                both = Hollow(one.cells + other.cells, (one, other))
                for part, across in zip(both.parts, reversed(cells), strict=True):
                    part.brim, part.across, part.merged = height, first[pit_of[across]], both
                    part.cell_across = across
                joined |= {pit_of[cell]: both for cell in both.cells}
        for pit, whole in joined.items():
            whole.brim = float(self.filled[pit])
        return first, set(joined.values())

    def room(self, hollow):
        held = sum(self.volume(part.cells, part.brim) for part in hollow.parts)
        return self.volume(hollow.cells, hollow.brim) - held - hollow.water

    def is_full(self, hollow):
        return self.room(hollow) < 1e-9 and all(map(self.is_full, hollow.parts))

    def rain(self, given):
        """The depths and the flow, when each cell gives so many m³."""
        first, wholes = self.hollows()
        flow = np.where(np.isnan(self.heights), np.nan, 0)
        for cell in self.land:
            for passed in self.way(cell, self.ground_sinks):
                flow[passed] += given[cell]
            hollow, water = first.get(self.pit(cell)), given[cell]
            while hollow and water > 0:
                taken = min(water, max(self.room(hollow), 0))
                hollow.water, water = hollow.water + taken, water - taken
                if hollow.merged:
                    both_full = all(map(self.is_full, hollow.merged.parts))
                    hollow.spilt += water * (not both_full)
                    hollow = hollow.merged if both_full else hollow.across
                else:
                    way, pit = self.overflow_way(self.ids[hollow.cells[0]])
                    for passed in way:
                        flow[passed] += water
                    hollow = first.get(pit)
        depth = np.where(np.isnan(self.heights), np.nan, 0)
        for whole in wholes:
            self.stand(whole, depth, flow)
        flow[depth > 1e-9] = 0
        return depth, flow

    def stand(self, hollow, depth, flow):
        if not all(map(self.is_full, hollow.parts)):
            for part in hollow.parts:
                self.stand(part, depth, flow)
                for passed in self.way(part.cell_across, self.ground_sinks):
                    flow[passed] += part.spilt
            return
        water = hollow.water + sum(self.volume(part.cells, part.brim) for part in hollow.parts)
        ground = sorted(self.heights[cell] for cell in hollow.cells)
        for wet, next_height in enumerate([*ground[1:], math.inf], 1):
            if (level := (water / self.area + sum(ground[:wet])) / wet) <= next_height:
                break
        for cell in hollow.cells:
            depth[cell] = max(level - self.heights[cell], 0)
