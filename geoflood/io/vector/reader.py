"""The one reader of features: an option's sources as shapes in the DEM's CRS."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import shapely

from geoflood.array_types import Array
from geoflood.errors import warn
from geoflood.features.batches import FeatureBatch
from geoflood.georef.grid import Grid
from geoflood.io.vector.amounts import AmountFields
from geoflood.io.vector.reproject import on_the_dem, reprojected
from geoflood.io.vector.shapes import ShapeSorter
from geoflood.io.vector.sources import load, name_of
from geoflood.spec.feature_sources import FeatureFile, FeatureSchema, FeatureSource


def read_features(
    option: str,
    sources: Sequence[FeatureSource],
    schema: FeatureSchema,
    grid: Grid,
    metres: float = 1.0,
    reach: Callable[[Array], Array] | None = None,
) -> Iterator[FeatureBatch]:
    """Yield an option's features in the order given. `Batches` explains `metres` and `reach`."""
    total = blanks = offs = 0
    for source in sources:
        for batch in _read_source(option, source, schema, grid, metres):
            blank = shapely.is_missing(batch.shapes)
            off = ~blank & ~on_the_dem(batch.shapes, grid, reach(batch.amounts) if reach else None)
            total, blanks, offs = total + blank.size, blanks + blank.sum(), offs + off.sum()
            batch.shapes[off] = None
            yield batch
    if not total:
        warn(f"There are no {option} in {', '.join(map(str, sources))}.")
    advice = ""
    if offs + blanks == total and any(isinstance(each, FeatureFile) for each in sources):
        advice = "; if a file's CRS is missing or wrong, add |crs= to its name"
    for count, fault in (blanks, "no shape or coordinates"), (offs, f"no place on the DEM{advice}"):
        if count:
            warn(f"Of the {total:,} {option}, {count:,} {'has' if count == 1 else 'have'} {fault}.")


def _read_source(
    option: str, source: FeatureSource, schema: FeatureSchema, grid: Grid, metres: float
) -> Iterator[FeatureBatch]:
    name, keys = name_of(source), dict(source.keys if isinstance(source, FeatureFile) else ())
    amount = AmountFields.of(name, schema, keys, metres)
    sorter = ShapeSorter(option, name, schema)

    def placed(shapes: Array) -> Array:
        return reprojected(name, shapes, batch.crs, keys.get("crs"), grid)

    for batch in load(source, schema, amount):
        amounts = amount.read(batch.fields, batch.first, batch.shapes.size)
        shapes, rows = sorter.parts(batch)
        fields = {field: column[rows] for field, column in batch.fields.items()}
        numbers, constants = batch.first + rows + 1, amount.constants(fields)
        yield FeatureBatch(placed(shapes), fields, amounts[rows], name, numbers, constants)
    if (areas := sorter.enclosed()).size:
        yield FeatureBatch(placed(areas), {}, np.full(areas.size, np.nan), name)
    sorter.finish()
    for each in amount.each:
        each.warn_of_unknown()
