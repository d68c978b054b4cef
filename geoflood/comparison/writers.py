"""Write the files of a comparison into its staging folder."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from geoflood.comparison.results import Comparison
from geoflood.comparison.scenarios import Scenario
from geoflood.errors import writing
from geoflood.features.layers import Features
from geoflood.io.write.geotags import Format
from geoflood.io.write.geotiff import write_geotiff
from geoflood.qgis.layer_file import Group, MapLayer, layer_file
from geoflood.qgis.links import with_plain_names
from geoflood.qgis.map import hillshades, of_one_geometry
from geoflood.qgis.markup import qml
from geoflood.qgis.raster_styles import raster_style
from geoflood.qgis.vector_styles import geometries_among, vector_style
from geoflood.spec import legends
from geoflood.spec.filenames import style_file
from geoflood.spec.outputs import Vector

_TABLE = Vector(
    "exposure_change", "Exposure change", geometry="MultiPolygon", style=legends.ASSET, z_order=0
)


def output_files(comparison: Comparison) -> dict[str, str]:
    """Return the file name of each output, by its key in the comparison's summary."""
    stem = comparison.after.stem
    files = {new.change: f"{stem}_{new.change}.tif" for _, new in comparison.raster_pairs}
    if comparison.has_exposure:
        files[_TABLE.name] = f"{stem}_{_TABLE.name}.gpkg"
        files[f"{_TABLE.name}_csv"] = f"{stem}_{_TABLE.name}.csv"
    files["report"] = f"{stem}_comparison.html"
    return files | {"layer_file": f"{stem}_comparison.qlr", "summary": f"{stem}_comparison.json"}


def all_files(comparison: Comparison) -> list[str]:
    """Return the name of every file that a comparison writes."""
    files = output_files(comparison)
    layers = (key for key, name in files.items() if name.endswith((".tif", ".gpkg")))
    return [*files.values(), *(style_file(comparison.after.stem, key) for key in layers)]


@dataclass(frozen=True)
class ComparisonWriter:
    """The writer of a comparison's outputs, styles and layer file."""

    comparison: Comparison
    folder: Path  # for staging
    out_dir: Path

    def write(self) -> None:
        """Write all files but the report and the summary."""
        exposure = self.comparison.exposure
        layers = self._write_table(exposure.layer) if exposure else []
        layers += map(self._write_change, self.comparison.changes)
        self._write_map(layers)

    def write_report(self, summary: Mapping[str, Any]) -> None:
        """Write the report. It lists the summary's warnings, so it comes after all other work."""
        from geoflood.comparison.report import basis_of, collect_report
        from geoflood.report.rendering import fitted, write_page

        content, data = fitted(partial(collect_report, self.comparison, summary))
        basis = basis_of(self.comparison, summary, content.atlas)
        write_page(content, data, basis, *self._place(self._files["report"]))

    def write_text(self, file: str, text: str) -> None:
        """Write a text file."""
        path, name = self._place(file)
        with writing(name):
            path.write_text(text, "utf-8")

    @property
    def _stem(self) -> str:
        return self.comparison.after.stem

    @property
    def _files(self) -> dict[str, str]:
        return output_files(self.comparison)

    def _place(self, file: str) -> tuple[Path, str]:
        """Return a file's staging path, and its final name for messages."""
        return self.folder / file, str(self.out_dir / file)

    def _write_change(self, scenario: Scenario) -> MapLayer:
        comparison, file = self.comparison, self._files[scenario.change]
        unit = comparison.after.unit
        form = Format(
            labels=[f"change of the water depth, {scenario.title}"],
            unit=unit,
            nodata=math.nan,
            tags={},
            compress="deflate",
            resampling="average",
            smooth=False,
        )
        write_geotiff(comparison.changes[scenario], comparison.grid, form, *self._place(file))
        style = raster_style(legends.depth_change(unit), unit)
        self.write_text(style_file(self._stem, scenario.change), qml(style))
        is_shown = scenario == _foremost([*comparison.changes])
        return MapLayer(
            f"Depth change, {scenario.title}: {self._stem}", f"./{file}", style, is_shown
        )

    def _write_table(self, features: Features) -> list[MapLayer]:
        from geoflood.io.write.csv_table import write_csv
        from geoflood.io.write.geopackage.file import write_geopackage

        write_csv(features.table, *self._place(self._files[f"{_TABLE.name}_csv"]))
        file = self._place(self._files[_TABLE.name])
        write_geopackage({_TABLE: features}, self.comparison.grid, {}, *file)
        scenarios = [pair.after for pair in self.comparison.table_pairs]
        foremost, geometries = _foremost(scenarios), geometries_among(features.types)
        self.write_text(style_file(self._stem, _TABLE.name), qml(self._style(foremost, geometries)))
        drawn: list[Scenario | None] = [*scenarios] or [None]
        return [
            layer
            for scenario in drawn
            for layer in self._asset_layers(scenario, features, scenario == foremost)
        ]

    def _asset_layers(
        self, scenario: Scenario | None, features: Features, is_shown: bool
    ) -> Iterator[MapLayer]:
        """Yield a layer of one scenario's outcomes for each geometry."""
        source = f"./{self._files[_TABLE.name]}|layername={_TABLE.name}"
        is_mixed = len(features.types) > 1
        for geometry in geometries_among(features.types):
            title = f"Outcome{f' of {geometry.lower()}s' * is_mixed}"
            name = f"{title}, {scenario.title if scenario else 'sea level'}: {self._stem}"
            only = of_one_geometry(source, geometry) if is_mixed else source
            yield MapLayer(name, only, self._style(scenario, [geometry]), is_shown, geometry)

    def _style(self, scenario: Scenario | None, geometries: list[str]) -> list[Element]:
        """Return the assets' style. With no scenario, the jobs share only the sea level to wet."""
        look = legends.outcomes(scenario.named("outcome")) if scenario else legends.SEA_CHANGE
        return vector_style(look, geometries, legends.Values(0, 0, self.comparison.after.unit))

    def _write_map(self, layers: list[MapLayer]) -> None:
        comparison, grid = self.comparison, self.comparison.grid
        job = comparison.after if comparison.after.surface else comparison.before
        sources = job.surface.sources if job.surface else []
        shading = hillshades(self._stem, None, sources, grid, job.unit, self.out_dir)
        group = Group(f"{self._stem}, before and after", [*layers, *shading])
        text = layer_file(with_plain_names(group, self.folder, self.out_dir), grid)
        self.write_text(self._files["layer_file"], text)


def _foremost(scenarios: list[Scenario]) -> Scenario | None:
    """Return the scenario to show: the last rain, as in a job's map, or else the last surge."""
    return next((s for s in reversed(scenarios) if s.kind == scenarios[0].kind), None)
