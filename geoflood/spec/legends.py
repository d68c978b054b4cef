"""The colours and classes of the layers, for QGIS, the preview and the report."""

import math
from collections.abc import Callable
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from geoflood.georef.compass import COMPASS, OUTLET, directions

CLEAR = "#ffffff00"

SEA = "#b9cdd6"
ASSET_WET, ASSET_DRY, ASSET_UNKNOWN = "#ff7a00", "#ffffff", "#8c8c8c"
DIVIDE = "#b0302a"
_WATER = ("#a5e3f5", "#74d0f0", "#45bbea", "#1ea2e0", "#0b85d0", "#0668bd")
WET_CELLS = _WATER[4]  # where no depth is shown
_RIVERS = ("#46599c", "#2a377f", "#0e1450")
_WARM = ("#fff3c4", "#fed98e", "#fdae4f", "#f07a24", "#c9480b", "#8c2d04")
_TERRAIN = ("#c5dab6", "#e0e8c6", "#f5efd3", "#ecd9b8", "#dcc2a8", "#f7f2ee")
_ORDERS = ("#7fa6e0", "#5f8bd6", "#4470c8", "#2f57b5", "#1f3d9a", "#0e1460")
_DRY_TO_WET = ("#c9a063", "#ead9ae", "#f3f3e6", "#a9d8d0", "#4aa5a8", "#0f5a83")
_EARLY_TO_LATE = ("#5b0a5e", "#a3195b", "#dc4436", "#f58a2e", "#fbc256", "#fbe9a6")
_HIGH = "#cfe6c8"
_RAINS, _SEA_RISES = (10, 20, 50, 100, 200), (0.5, 1, 1.5, 2, 3, 5)
_DEPTHS = (0.1, 0.25, 0.5, 1, 2)
_STEPS_A_METRE = {"ft": 4, "us-ft": 4, "dm": 10, "cm": 100, "mm": 1000}  # round, for a legend
_SLOPES = (0.02, 0.05, 0.15, 0.3, 0.6)
_MOST_PATCHES = 1000
RIVER_SHARE = 0.03
# From north round the colour wheel, so that opposite directions have opposite colours.
_WHEEL = ("#4a7fd4", "#46b5c4", "#5bb368", "#b5c44a", "#f2c14e", "#ee8f4a", "#d9596b", "#9c6bc4")


class Symbol(NamedTuple):
    """The style of a vector layer. Colours are r,g,b,a."""

    colour: str
    outline: str
    label: str  # a QGIS expression, in which {height} is the heights' unit
    label_colour: str
    labelled_from: int
    """The millimetres that a feature must be wide on the screen, so that no map is crowded."""
    width: str = "0.2"  # of its lines in millimetres, as an expression
    drawn_from: int = 0  # like `labelled_from`, for a point
    classes: "Callable[[Values], list[FeatureClass]] | None" = None
    """These replace `colour`. The `outline` is then a halo, if there is one."""
    is_hatched: bool = False  # whether the classes' polygons let the water in them show


_VOLUME = """'#' || "id" || char(10) || format_number("volume_m3", if("volume_m3" < 10, 2, 0))"""
_LEVEL = """'#' || "id" || ' spills at ' || round("level", 2) || ' {height}'"""
PUDDLE = Symbol("100,184,228,110", "15,90,163,255", f"{_VOLUME} || ' m³'", "8,48,107,255", 7)
SPILL_POINT = Symbol("232,89,12,255", "255,255,255,255", _LEVEL, "160,52,3,255", 12, drawn_from=4)
_AREA = (
    """'#' || "id" || char(10) || CASE WHEN "{}" < 1e4 THEN format_number("{}", 0) || ' m²' """
    """WHEN "{}" < 1e6 THEN format_number("{}" / 1e4, 1) || ' ha' """
    """ELSE format_number("{}" / 1e6, if("{}" < 1e7, 2, 0)) || ' km²' END"""
)
_RED, _DARK_RED = "176,48,42,255", "122,20,16,255"
STREAM = Symbol("26,76,170,255", "", "", "", 0, width='0.25 * "strahler"')
CATCHMENT = Symbol("0,0,0,0", _RED, _AREA.replace("{}", "area_m2"), _DARK_RED, 12, width="0.4")
WHOLE_CATCHMENT = Symbol(
    "176,48,42,30", _RED, _AREA.replace("{}", "upstream_m2"), _DARK_RED, 0, "0.7"
)
OUTLET_POINT = Symbol(_DARK_RED, "255,255,255,255", "", "", 0)
_KILOMETRES = """format_number("path_length_m" / 1e3, if("path_length_m" < 1e4, 2, 1)) || ' km'"""
_PATH = f"""'#' || "id" || if("extent" = 'whole', ' whole', '') || ': ' || {_KILOMETRES}"""
LONGEST_PATH = Symbol(
    "240,140,0,255", "", _PATH, "150,80,0,255", 25, """if("extent" = 'whole', 0.6, 0.35)"""
)


class Values(NamedTuple):
    """The statistics of a raster, and the options, that set a layer's classes."""

    least: float
    most: float
    unit: str
    mean: float = 0
    connectivity: int = 8
    rare: float = 0  # what RIVER_SHARE of the cells exceed
    least_depth: float = 0  # of a puddle that counts
    has_loss: bool = False
    rains: tuple[str, ...] = ()  # their labels, from the least
    highest_surge: float = -math.inf
    only_sea: bool = False  # whether assets are assessed for the sea and not for rain


class ColourClass(NamedTuple):
    """One class of a legend."""

    upper: float  # it takes the values up to and including this one that the class before does not
    colour: str  # #rrggbb or #rrggbbaa
    label: str


class FeatureClass(NamedTuple):
    """One class of a vector layer. Earlier classes are drawn over later ones."""

    condition: str  # a QGIS expression
    colour: str  # #rrggbb
    label: str


class Legend(NamedTuple):
    """The classes of a raster, in rising order."""

    classes: list[ColourClass]
    kind: str = "classes"
    """Or "codes", one value each, or "tints", which blend and multiply onto the hillshade."""


def water(values: Values) -> Legend:
    """Return blue depth classes, clear where it is dry. They are fixed, so that runs compare."""
    least, per_metre = values.least_depth, _STEPS_A_METRE.get(values.unit, 1)
    limits = [depth * per_metre for depth in (*_DEPTHS, math.inf) if depth * per_metre > least]
    dry = f"under {number(least)} {values.unit}" if least else "dry"
    # Less a rounding, as a puddle of just that depth counts.
    return Legend(
        [ColourClass(least * (1 - 1e-6), CLEAR, dry), *_classes(least, limits, _WATER, values.unit)]
    )


def flooding(values: Values) -> Legend:
    """Return the same classes for the sea, which has no least depth."""
    return water(values._replace(least_depth=0))


def wetting_rains(values: Values) -> Legend:
    """Return fixed classes of rain. The less rain it takes, the darker."""
    unit = "mm net rain" if values.has_loss else "mm"
    first, *others = _classes(0, [*_RAINS, math.inf], _EARLY_TO_LATE, unit)
    return Legend([first._replace(label=f"up to {_RAINS[0]} {unit}"), *others])


def wetting_seas(values: Values) -> Legend:
    """Return classes of sea level from 0 on, or from the lowest ground. High ground is clear."""
    base, per_metre = max(math.floor(values.least), 0), _STEPS_A_METRE.get(values.unit, 1)
    limits = [base + rise * per_metre for rise in _SEA_RISES]
    limits[-1] = max(limits[-1], values.highest_surge)
    *rises, above = _classes(base, [*limits, math.inf], (*_EARLY_TO_LATE, CLEAR), values.unit)
    return Legend([ColourClass(base, SEA, f"up to {number(base)} {values.unit}"), *rises, above])


def open_sea(values: Values) -> Legend:
    """Return a legend that shows only the lowest class of `wetting_seas`: the sea as it is."""
    lowest = wetting_seas(values).classes[0]
    return Legend([lowest, ColourClass(math.inf, CLEAR, "land")])


def _asset_classes(values: Values) -> list[FeatureClass]:
    """Return the classes of the rain, or else of the sea level, that wets an asset."""
    if values.only_sea:
        field, (_, first, *rises, high) = "sea_to_wet", wetting_seas(values).classes
        # The sea's own colour would hide the assets that are worst off.
        label = f"up to {number(first.upper)} {values.unit}"
        classes = [first._replace(label=label), *rises, high._replace(colour=_HIGH)]
        wording = "sea {}"
    else:
        field, classes = "rain_to_wet_mm", wetting_rains(values).classes
        wording = "{}" if values.has_loss else "{} rain"
    wet, above = [], list[str]()
    for upper, colour, label in classes:
        below = [f'"{field}" <= {upper}'] * (upper < math.inf)
        wet.append(FeatureClass(" AND ".join(above + below), colour, wording.format(label)))
        above = [f'"{field}" > {upper}']
    return [
        *wet,
        FeatureClass(f'"{field}" IS NULL AND "ground_level" IS NOT NULL', ASSET_DRY, "never wet"),
        FeatureClass('"ground_level" IS NULL', ASSET_UNKNOWN, "no data"),
    ]


def _pond_classes(values: Values) -> list[FeatureClass]:
    """Return a blue for each rain. The ponds of less rain are darker, and lie within the others."""
    classes, last = [], len(values.rains) - 1
    for at, label in enumerate(values.rains):
        shade = round((len(_WATER) - 2) * (last - at) / last) if last else 1
        text = label.replace("\\", "\\\\").replace("'", "''")
        classes.append(FeatureClass(f"\"rain\" = '{text}'", _WATER[shade], f"after {label}"))
    return classes


_POND = f""" "rain" || ' ' || {_VOLUME} || ' m³'"""
POND = Symbol("", "", _POND, "8,48,107,255", 7, classes=_pond_classes)
ASSET = Symbol("", "255,255,255,255", "", "", 0, classes=_asset_classes)


NO_CHANGE_METRES = 0.001
"""A smaller change is rounding: float32 holds a height of 4,000 m to half a millimetre."""
_CHANGES = (NO_CHANGE_METRES, 0.05, 0.25, 1)
_DRIER = ("#f3dfae", "#e0b566", "#bd7f2a", "#84500c")
_WETTER = ("#b5d9f2", "#6fb1e3", "#2f7bc8", "#123f94")
_NO_OUTCOME = "#c8c8c8"
OUTCOME_COLOURS = {"harmed": "#d81b4a", "saved": "#00a07a", "wet": "#5a6378", "dry": ASSET_DRY}


def depth_change(unit: str) -> Legend:
    """Return fixed classes from drier to wetter, transparent where nothing changed."""
    limits = [change * _STEPS_A_METRE.get(unit, 1) for change in _CHANGES]
    drier, wetter = (
        _classes(limits[0], [*limits[1:], math.inf], c, unit) for c in (_DRIER, _WETTER)
    )
    falls = [
        ColourClass(-least, colour, f"{label} drier")
        for least, (_, colour, label) in zip(limits, drier, strict=True)
    ]
    rises = [each._replace(label=f"{each.label} wetter") for each in wetter]
    return Legend([*reversed(falls), ColourClass(limits[0], CLEAR, "no change"), *rises])


def outcomes(column: str) -> Symbol:
    """Return the style of the assets' outcomes in a column of a comparison."""
    field = '"{}"'.format(column.replace('"', '""'))
    labels = {"wet": "still wet", "dry": "still dry"}
    classes = [
        FeatureClass(f"{field} = '{outcome}'", colour, labels.get(outcome, outcome))
        for outcome, colour in OUTCOME_COLOURS.items()
    ]
    unknown = FeatureClass(f"{field} IS NULL", _NO_OUTCOME, "no data")
    return ASSET._replace(classes=lambda _: [*classes, unknown])


def _sea_change_classes(values: Values) -> list[FeatureClass]:
    """Return whether a higher or a lower sea reaches an asset. An empty level is never reached."""
    rise = 'coalesce("sea_to_wet_after", 1e30) - coalesce("sea_to_wet_before", 1e30)'
    noise = NO_CHANGE_METRES * _STEPS_A_METRE.get(values.unit, 1)
    known = '"ground_level_before" + "ground_level_after" IS NOT NULL'
    classes = (
        (f"{rise} < -{noise}", OUTCOME_COLOURS["harmed"], "wet from a lower sea"),
        (f"{rise} > {noise}", OUTCOME_COLOURS["saved"], "dry up to a higher sea"),
        (f"abs({rise}) <= {noise}", ASSET_DRY, "no change"),
    )
    found = [FeatureClass(f"{known} AND {test}", colour, label) for test, colour, label in classes]
    return [*found, FeatureClass(f"NOT ({known})", _NO_OUTCOME, "no data")]


SEA_CHANGE = ASSET._replace(classes=_sea_change_classes)


def _earthwork_classes(_: Values) -> list[FeatureClass]:
    return [
        FeatureClass('"fill_m3" > "cut_m3"', "#a6611a", "fill: dikes, raised ground"),
        FeatureClass('"cut_m3" >= "fill_m3" AND "area_m2" > 0', "#018571", "cut: ditches, basins"),
        FeatureClass('"area_m2" = 0', ASSET_UNKNOWN, "no change"),
    ]


_MOVED = """'#' || "id" || char(10) || format_number("cut_m3" + "fill_m3", 0) || ' m³'"""
EARTHWORK = Symbol("", "", _MOVED, "64,38,10,255", 4, classes=_earthwork_classes, is_hatched=True)


def sea(level: float, unit: str) -> Legend:
    """Return a legend that shows only the cells of the filled surface that lie at sea level."""
    rounding = max(abs(level) * 2e-7, 1e-6)
    limits = (
        (level - rounding, CLEAR, "lower land"),
        (level + rounding, SEA, f"at {level:g} {unit}"),
    )
    return Legend([*(ColourClass(*each) for each in limits), ColourClass(math.inf, CLEAR, "land")])


def totals(values: Values) -> Legend:
    """Return classes for drop totals. They centre on the mean, since cliffs are outliers."""
    sloping = _classes(0, [*_round_steps(2 * values.mean)[1:], math.inf], _WARM, values.unit)
    return Legend([ColourClass(0, CLEAR, "no lower neighbour"), *sloping])


def shares(_: Values) -> Legend:
    """Return equal classes for fractions from 0 to 1."""
    return Legend([ColourClass(0, CLEAR, "none"), *_classes(0, [0.2, 0.4, 0.6, 0.8, 1], _WARM, "")])


def rivers(values: Values) -> Legend:
    """Return classes by powers of ten for the highest flows. All other cells are transparent."""
    first = _round_steps(values.rare)[-1] if values.rare > 0 else max(values.least, 0)
    if first >= values.most > 0:  # a tiny or an even map has only one river
        first = max(_round_steps(values.most)[-2], values.least)
    limits = [limit for limit in (10 * first, 100 * first) if 0 < 2 * limit <= values.most]
    slopes = ColourClass(first, CLEAR, f"up to {number(first)} {pretty_unit(values.unit)}")
    return Legend(
        [slopes, *_classes(first, [*limits, math.inf], _RIVERS[: len(limits) + 1], values.unit)]
    )


def orders(values: Values) -> Legend:
    """Return a class for each stream order. Higher orders are darker."""
    drawn = range(max(int(values.least), 1), max(int(values.most), 1) + 1)
    colours = (_ORDERS[max(len(_ORDERS) - 1 - drawn[-1] + order, 0)] for order in drawn)
    classes = [
        ColourClass(n, colour, f"order {n}") for n, colour in zip(drawn, colours, strict=True)
    ]
    return Legend([ColourClass(drawn[0] - 1, CLEAR, "no stream"), *classes])


def patches(values: Values) -> Legend:
    """Return cycling colours for ids. If there are very many, neighbouring ids share a class."""
    step = math.ceil(values.most / _MOST_PATCHES) or 1
    classes = [
        ColourClass(
            last, _WHEEL[3 * at % 8], f"{last - step + 1} – {last}" if step > 1 else str(last)
        )
        for at, last in enumerate(range(step, max(int(values.most), 1) + step, step))
    ]
    return Legend([ColourClass(0, CLEAR, "none"), *classes])


def lowland(values: Values) -> Legend:
    """Return classes for the height above drainage, transparent on high ground."""
    *limits, last = _round_steps(max(values.mean / 2, 1e-3))[1:]
    low = _classes(0, [*limits, last, math.inf], (*_WATER[:0:-1], CLEAR), values.unit)
    return Legend(low)


def wetness(values: Values) -> Legend:
    """Return classes from dry to wet, around the mean wetness index."""
    usual = round(values.mean)
    limits = [usual - 1, usual, usual + 1, usual + 3, usual + 6, math.inf]
    driest, *others = _classes(usual - 2, limits, _DRY_TO_WET, "")
    return Legend([driest._replace(label=f"up to {number(limits[0])}"), *others])


def slopes(values: Values) -> Legend:
    """Return fixed classes of slope. The steeper, the darker."""
    return Legend(_classes(0, [*_SLOPES, math.inf], _WARM, values.unit))


def distances(values: Values) -> Legend:
    """Return equal classes of flow length. The nearer to the outlet, the darker."""
    step = _round_steps(values.most / len(_EARLY_TO_LATE))[-1]
    limits = [step * n for n in range(1, len(_EARLY_TO_LATE) + 1) if step * (n - 1) < values.most]
    limits = limits if len(limits) > 1 else [step, 2 * step]  # a style needs a finite limit
    return Legend(_classes(0, limits, _EARLY_TO_LATE, values.unit))


def terrain(values: Values) -> Legend:
    """Return hypsometric tints from the lowest to the highest ground."""
    span, last = values.most - values.least or 1, len(_TERRAIN) - 1
    stops = [(values.least + span * step / last, tint) for step, tint in enumerate(_TERRAIN)]
    classes = [ColourClass(z, tint, f"{number(z)} {values.unit}") for z, tint in stops]
    return Legend(classes, "tints")


def compass(values: Values) -> Legend:
    """Return a colour for each flow direction."""
    colours = dict(zip(COMPASS, _WHEEL, strict=True))
    paths = [ColourClass(COMPASS[to][2], colours[to], to) for to in directions(values.connectivity)]
    return Legend([*paths, ColourClass(OUTLET, "#111111", "outlet")], "codes")


def number(value: float) -> str:
    """Format a number with at least four significant digits. Only extremes get an exponent."""
    if not 1e-9 <= abs(value) < 1e15:
        return f"{value:.4g}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{Decimal(f'{value:.4g}'):f}"


def pretty_unit(unit: str) -> str:
    """Return a unit with superscripts: m² for m2."""
    return {"m2": "m²", "m3": "m³"}.get(unit, f"{unit[:-2]}²" if unit.endswith("^2") else unit)


def _classes(
    lowest: float, limits: list[float], colours: tuple[str, ...], unit: str
) -> list[ColourClass]:
    """Return classes between the limits. The last has no upper limit, to allow for rounding."""
    classes = []
    for (low, high), colour in zip(
        pairwise([lowest, *limits]), colours[-len(limits) :], strict=True
    ):
        span = f"{number(low)} – {number(high)}" if high < math.inf else f"over {number(low)}"
        upper = math.inf if high == limits[-1] else high
        classes.append(ColourClass(upper, colour, f"{span} {pretty_unit(unit)}".strip()))
    return classes


def _top_power(largest: float) -> int:
    return min(max(math.ceil(math.log10(largest)), -300), 300) if 0 < largest < math.inf else 0


def _round_steps(largest: float) -> list[float]:
    """Return limits of 1, 2 and 5 times a power of ten, up to the first that reaches `largest`."""
    top = _top_power(largest)
    steps = [float(f"{n}e{power}") for power in range(top - 3, top) for n in (2, 5, 10)]
    last = next((at for at, step in enumerate(steps) if 0 < largest <= step), len(steps) - 1)
    return steps[: last + 1][-len(_WATER) :]
