"""Write the files of one job into its staging folder."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import partial, reduce
from pathlib import Path
from typing import Any

import dask.array as da

from geoflood.chunks.machine import return_free_memory
from geoflood.chunks.pipelines import run_pipelines
from geoflood.chunks.tasks import stream_locally
from geoflood.errors import writing
from geoflood.features.layers import Features
from geoflood.georef.compass import directions
from geoflood.hydrology.analysis import Analysis
from geoflood.io.read.source import Source
from geoflood.io.write.checksums import Checksum
from geoflood.io.write.geotags import Format
from geoflood.io.write.geotiff import write_geotiff
from geoflood.io.write.statistics import Statistics
from geoflood.maps.choice import drawn_outputs, drawn_topics
from geoflood.maps.scenes import collect_preview
from geoflood.maps.thumbnail import Preview
from geoflood.qgis.layer_file import layer_file
from geoflood.qgis.links import with_plain_names
from geoflood.qgis.map import Styled, compose, hillshades, reader_for_qgis
from geoflood.qgis.markup import qml
from geoflood.qgis.raster_styles import raster_style
from geoflood.qgis.vector_styles import geometries_among, vector_style
from geoflood.spec.filenames import layer_file_name, output_files, style_file
from geoflood.spec.legends import RIVER_SHARE, Legend, Values, open_sea, rivers, sea
from geoflood.spec.options import Reading, Settings
from geoflood.spec.outputs import OUTPUTS, RASTERS, SEA_LAYER, Output, Raster, Table, Vector
from geoflood.spec.summary_text import has_loss

Writer = Callable[[], list[Styled]]

_OF_THE_HOLLOWS = {"rain_to_wet", "sea_to_wet", "surge_depth"}


@dataclass(frozen=True)
class OutputWriter:
    """The writer of one job's outputs, styles and layer file."""

    analysis: Analysis
    stem: str
    folder: Path
    settings: Settings
    checksums: dict[str, Checksum] = field(default_factory=dict)  # of the rasters written
    _found: dict[str, Values] = field(default_factory=dict)  # in those rasters, by output

    def write(self, sources: Sequence[Source]) -> None:
        """Write all files but the report. `sources` are the DEM's files, for the hillshade."""
        outputs = [OUTPUTS[name] for name in self.settings.outputs if name != "report"]
        # Compute everything first, since the pipelines may only write.
        writers = {row.name: self._writer_of(row) for row in outputs}
        rasters = [name for name in writers if name in RASTERS]
        # Tables and pictures share a pipeline: they need the GIL, and side by side would only wait.
        others = [name for name in writers if name not in RASTERS]
        pipelines = [
            partial(_in_turn, writers, each)
            for each in (rasters[::2], rasters[1::2], others)
            if each
        ]
        written = {
            name: made for pipeline in run_pipelines(pipelines) for name, made in pipeline.items()
        }
        layers = [layer for row in outputs for layer in written[row.name]]
        if layers:
            self._write_map(layers, sources)

    def write_report(self, summary: Mapping[str, Any]) -> None:
        """Write the report. It lists the summary's warnings, so it comes after all other work."""
        from geoflood.report.basis import basis_of_job
        from geoflood.report.job_report import collect_report
        from geoflood.report.rendering import fitted, write_page

        return_free_memory()
        job = self.analysis, self.stem, self.settings.outputs, summary["stats"]
        content, data = fitted(partial(collect_report, *job))
        basis = basis_of_job(summary, content.atlas)
        write_page(content, data, basis, *self._place(self._files["report"]))

    @property
    def _files(self) -> dict[str, str]:
        return output_files(self.stem, self.settings.outputs, self.settings)

    def _place(self, file: str) -> tuple[Path, str]:
        """Return a file's staging path, and its final name for messages."""
        return self.folder / file, str(self.settings.out_dir / file)

    def _writer_of(self, row: Output) -> Writer:
        analysis, settings = self.analysis, self.settings
        if isinstance(row, Raster):
            return partial(self._write_rasters, row, analysis.rasters(row.name))
        if isinstance(row, Table):
            layers = {layer: analysis.layer(layer.name) for layer in row.layers_under(settings)}
            return partial(self._write_table, row, layers, self._table_values(row))
        drawn = drawn_outputs(settings.outputs, settings)
        preview = collect_preview(analysis, drawn, drawn_topics(settings.outputs, settings))
        return partial(self._write_picture, row, preview)

    def _values(self, least: float, most: float, unit: str) -> Values:
        """Return what sets a layer's classes: these figures, and the options."""
        settings, rains = self.settings, self.settings.rain or {}
        are_amounts = all(isinstance(rain, float) for rain in rains.values())
        return Values(
            least,
            most,
            unit,
            connectivity=settings.connectivity,
            least_depth=settings.min_depth,
            has_loss=has_loss(settings),
            rains=tuple(sorted(rains, key=rains.__getitem__) if are_amounts else rains),
            highest_surge=max((settings.surge or {}).values(), default=-math.inf),
            only_sea=bool(settings.sea and not settings.has("any_rain")),
        )

    def _table_values(self, row: Table) -> Values:
        """Return the same for a table. Assets take the classes of the raster sea_to_wet."""
        values = self._values(0, 0, self.analysis.ground.unit)
        is_by_sea = values.only_sea and "sea_to_wet" in row.companions
        return values._replace(least=self.analysis.surge.lowest_level) if is_by_sea else values

    def _write_rasters(self, row: Raster, cells: dict[str, da.Array]) -> list[Styled]:
        """Write an output's raster, or one for each label. They share a legend."""
        analysis, settings, files = self.analysis, self.settings, self._files
        unit, found = row.unit_in(analysis.ground.unit, settings) or "", []
        bands = directions(settings.connectivity) if row.by_direction else [row.label]
        for key, label in row.keys(settings).items():
            form = Format(
                labels=[f"{band} {label}".strip() for band in bands],
                unit=unit,
                nodata=row.nodata,
                tags=settings.recorded() | {"outputs": ",".join(settings.outputs)},
                compress=settings.compress,
                resampling=row.overviews if settings.overviews else None,
                smooth=row.smooth,
                ranked=row.style is rivers,
            )
            written = write_geotiff(cells[label], analysis.grid, form, *self._place(files[key]))
            self.checksums[files[key]] = written.checksum
            found.append(written.statistics[0])
        whole = reduce(Statistics.merged, found)
        least, most = (whole.minimum, whole.maximum) if whole.cells else (0, 0)
        values = self._values(least, most, unit)
        self._found[row.name] = values._replace(
            mean=whole.mean, rare=whole.exceeded_by(RIVER_SHARE)
        )
        legend = row.style(self._found[row.name])
        styles = [raster_style(legend, unit, band + 1) for band in range(len(bands))]
        return [
            Styled(row, key, label, files[key], styles, legend.kind == "tints")
            for key, label in row.keys(settings).items()
        ]

    def _write_table(
        self, row: Table, layers: dict[Vector, Features], values: Values
    ) -> list[Styled]:
        from geoflood.io.write.csv_table import write_csv
        from geoflood.io.write.geopackage.file import write_geopackage

        analysis, file = self.analysis, self._files[row.name]
        if row.csv:
            write_csv(layers[row.layers[0]].table, *self._place(self._files[f"{row.name}_csv"]))
        styled = []
        for layer, features in layers.items():
            geometries = geometries_among(features.types or [layer.geometry])
            whole = vector_style(layer.style, geometries, values)
            parts = {each: vector_style(layer.style, [each], values) for each in geometries}
            made = Styled(layer, layer.name, "", file, [whole], by_geometry=parts)
            styled.append(made._replace(is_mixed=len(features.types) > 1))
        documents = {each.key: qml(each.styles[0]) for each in styled}
        write_geopackage(layers, analysis.grid, documents, *self._place(file))
        return styled

    def _write_picture(self, row: Output, preview: Preview) -> list[Styled]:
        def draw() -> None:
            from geoflood.maps.preview import write_preview

            write_preview(preview, self.stem, *self._place(self._files[row.name]))

        stream_locally([draw], f"Writing {self._files[row.name]}", lambda _: None)
        return []

    def _write_map(self, layers: list[Styled], sources: Sequence[Source]) -> None:
        analysis, stem = self.analysis, self.stem
        texts = {style_file(stem, each.key): qml(each.styles[0]) for each in layers}
        place = analysis.grid, analysis.ground.unit, self.settings.out_dir
        shading = hillshades(stem, self._surface_to_shade(sources), sources, *place)
        if found := self._sea():
            output, legend = found
            style = raster_style(legend, analysis.ground.unit)
            layers = [*layers, Styled(SEA_LAYER, "sea", "", self._files[output], [style])]
        group = compose(stem, layers, shading, self.settings.filters_puddles, self.settings.extras)
        texts[layer_file_name(stem)] = layer_file(
            with_plain_names(group, self.folder, self.settings.out_dir), analysis.grid
        )
        for file, text in texts.items():
            path, name = self._place(file)
            with writing(name):
                path.write_text(text, "utf-8")

    def _sea(self) -> tuple[str, Legend] | None:
        """Return the raster and the legend that draw the open sea, where its depth would show."""
        fill, found = self.analysis.fill, self._found
        if fill.sea and fill.sea.volume and "filled" in found:
            return "filled", sea(self.settings.sea_level or 0, self.analysis.ground.unit)
        if "surge_depth" in found and (levels := found.get("sea_to_wet")):
            legend = open_sea(levels)
            # It would cover all the water of a surge that is no higher.
            if levels.least <= legend.classes[0].upper < min(self.settings.surge.values()):
                return "sea_to_wet", legend
        return None

    def _surface_to_shade(self, sources: Sequence[Source]) -> str | None:
        """Return the file for the hillshade, or None for the input, whose hollows are unfilled."""
        settings = self.settings
        changes = (*OUTPUTS["ground"].asked_by, *(option.name for option in fields(Reading)))
        changed = set(filter(settings.has, changes))
        are_files = bool(sources) and all(isinstance(each.path, Path) for each in sources)
        if _OF_THE_HOLLOWS & ({*settings.outputs} - {*settings.extras}):
            # The .qlr gives a layer its CRS and its band.
            suits = changed <= {"crs", "band"} and all(map(reader_for_qgis, sources))
        else:
            is_plain = len(sources) == 1 and sources[0].path.suffix.lower() in (".tif", ".tiff")
            suits = bool(settings.rain) and is_plain and not changed
        shows_the_input = are_files and suits
        return self._files.get("ground") or (None if shows_the_input else self._files.get("filled"))


def _in_turn(writers: Mapping[str, Writer], names: list[str]) -> dict[str, list[Styled]]:
    return {name: writers[name]() for name in names}
