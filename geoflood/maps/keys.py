"""The legends of a map. They suit all maps of its output, so that those can be compared."""

from typing import NamedTuple

import numpy as np
from matplotlib.patches import Patch

from geoflood.array_types import Array
from geoflood.maps.assets import DRY, EDGE, UNKNOWN, WET
from geoflood.maps.choice import OF_SEA, TO_WET, Topic
from geoflood.maps.thumbnail import Preview, Thumbnail
from geoflood.spec import legends
from geoflood.spec.legends import CLEAR, DIVIDE, SEA, ColourClass, Values, number
from geoflood.spec.summary_text import accumulation_unit, has_loss

NOTHING = ColourClass(-np.inf, CLEAR, "")
_MOST_STREAM_SHARE = 0.1
_OF_ASSETS = WET, DRY, UNKNOWN
_TO_WET_TITLES = {"rain_to_wet": "Rain that wets it", "sea_to_wet": "Sea level that reaches it"}


class Key(NamedTuple):
    """One legend. Its first class is clear, and is not listed."""

    title: str
    classes: list[ColourClass]

    def patches(self) -> list[Patch]:
        """Return the entries to list. Those of assets have a dark edge, as on the map."""
        return [
            Patch(facecolor=colour, edgecolor=EDGE if colour in _OF_ASSETS else None, label=label)
            for _, colour, label in self.classes[1:]
        ]


def keys_of(preview: Preview, topic: Topic) -> dict[str, Key]:
    """Return a map's legends, by what they explain."""
    scene, unit = preview.scenes[topic], preview.unit
    alike = [each for other, each in preview.scenes.items() if other.output == topic.output]
    depths = Values(0, 0, unit)
    if topic.output in TO_WET:
        classes = [NOTHING, *wetting_classes(preview, topic)]
        keys = {"least": Key(_TO_WET_TITLES[topic.output], classes)}
    elif topic.output == "surge_depth":
        keys = {"depth": Key("Sea water on land: depth", legends.flooding(depths).classes)}
    else:
        title = "Standing water: depth" if topic.label else "Puddles: water depth"
        keys = {"depth": Key(title, legends.water(depths).classes)}
        flows = [limit for each in alike for limit in each.small.flow_range]
        if preview.by_order:
            drawn = Values(_lowest_drawn(np.nan_to_num(scene.small.rasters[2])), max(flows), "")
            keys["flow"] = Key("Streams: order", legends.orders(drawn).classes)
        else:
            title = "Running water: volume" if topic.label else "Rivers: flow accumulation"
            amount = "m3" if topic.label else accumulation_unit(preview.model)
            passing = Values(min(flows), max(flows), amount, rare=max(s.rare_flow for s in alike))
            keys["flow"] = Key(title, legends.rivers(passing).classes)
    if sea_cells(scene.small).any():
        if topic.output in OF_SEA:
            label = f"up to {number(preview.shore)} {unit}"
        else:
            label = f"at {preview.model.sea_level:g} {unit}"
        keys["sea"] = Key("Sea", [ColourClass(0, CLEAR, ""), ColourClass(1, SEA, label)])
    if preview.catchments and "flow" in keys:
        keys["catchments"] = Key("Catchments", [NOTHING, ColourClass(1, DIVIDE, "divide")])
    if preview.assets and scene.assets is not None:
        unknown = [] if preview.assets.has_cells.all() else [(UNKNOWN, "asset with no value")]
        if topic.output in TO_WET:  # the other assets have the colours of the cells
            key, labels = keys["least"], [(DRY, "asset that stays dry"), *unknown]
        else:
            key = keys["assets"] = Key("Assets", [NOTHING])
            labels = [(WET, "wet"), (DRY, "dry"), *unknown]
        key.classes.extend(ColourClass(np.inf, *each) for each in labels)
    return keys


def joined_keys(preview: Preview) -> list[Key]:
    """Return the legends of all maps, with each title and each class once."""
    joined: dict[str, Key] = {}
    for topic in {each.output: each for each in preview.scenes}.values():
        for title, classes in keys_of(preview, topic).values():
            known = joined[title].classes if title in joined else []
            joined[title] = Key(title, list(dict.fromkeys([*known, *classes])))
    return list(joined.values())


def wetting_classes(preview: Preview, topic: Topic) -> list[ColourClass]:
    """Return the classes of the rain, or of the sea level, that wets a cell."""
    values = Values(*preview.scenes[topic].small.flow_range, preview.unit)
    if topic.output == "sea_to_wet":
        highest = max((preview.model.surge or {}).values(), default=-np.inf)
        return legends.wetting_seas(values._replace(highest_surge=highest)).classes
    rains = values._replace(unit="mm", has_loss=has_loss(preview.model))
    return legends.wetting_rains(rains).classes


def sea_cells(small: Thumbnail) -> Array:
    """Return which pixels are sea: they have a height, but no depth."""
    is_sea: Array = np.isnan(small.rasters[1]) & ~np.isnan(small.rasters[0])
    return is_sea


def _lowest_drawn(order: Array) -> int:
    """Return the lowest stream order to draw, so that small streams do not cover the land."""
    pixels = np.bincount(order.astype(np.uint8).ravel())
    crowded = np.cumsum(pixels[::-1])[::-1] > _MOST_STREAM_SHARE * order.size
    return max(min(int(crowded.sum()), pixels.size - 1), 1)
