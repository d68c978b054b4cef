"""Write the files of one job into its staging folder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import partial, reduce
from pathlib import Path

import dask.array as da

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
from geoflood.qgis.map import Styled, compose, hillshades
from geoflood.qgis.markup import qml
from geoflood.qgis.raster_styles import raster_style
from geoflood.qgis.vector_styles import vector_style
from geoflood.spec.filenames import layer_file_name, output_files, style_file
from geoflood.spec.legends import RIVER_SHARE, Values, rivers, sea
from geoflood.spec.options import Reading, Settings
from geoflood.spec.outputs import OUTPUTS, RASTERS, SEA_LAYER, Output, Raster, Table, Vector
from geoflood.spec.summary_text import has_loss

Writer = Callable[[], list[Styled]]


@dataclass(frozen=True)
class OutputWriter:
    """The writer of one job's outputs, styles and layer file."""

    analysis: Analysis
    stem: str
    folder: Path
    settings: Settings
    checksums: dict[str, Checksum] = field(default_factory=dict)  # of the rasters written

    def write(self, sources: Sequence[Source]) -> None:
        """Write all files. `sources` are the DEM's files, for the hillshade."""
        outputs = [OUTPUTS[name] for name in self.settings.outputs]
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
            return partial(self._write_table, row, layers)
        drawn = drawn_outputs(settings.outputs, settings)
        preview = collect_preview(analysis, drawn, drawn_topics(settings.outputs, settings))
        return partial(self._write_picture, row, preview)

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
        rare, least_depth = whole.exceeded_by(RIVER_SHARE), settings.min_depth
        values = Values(least, most, unit, whole.mean, settings.connectivity, rare, least_depth)
        legend = row.style(values._replace(has_loss=has_loss(settings)))
        styles = [raster_style(legend, unit, band + 1) for band in range(len(bands))]
        return [
            Styled(row, key, label, files[key], styles, legend.kind == "tints")
            for key, label in row.keys(settings).items()
        ]

    def _write_table(self, row: Table, layers: dict[Vector, Features]) -> list[Styled]:
        from geoflood.io.write.csv_table import write_csv
        from geoflood.io.write.geopackage import write_geopackage

        analysis, file = self.analysis, self._files[row.name]
        if row.csv:
            write_csv(layers[row.layers[0]].table, *self._place(self._files[f"{row.name}_csv"]))
        styles = {layer.name: vector_style(layer, analysis.ground.unit) for layer in layers}
        documents = {name: qml(style) for name, style in styles.items()}
        write_geopackage(layers, analysis.grid, documents, *self._place(file))
        return [Styled(layer, layer.name, "", file, [styles[layer.name]]) for layer in layers]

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
        if analysis.fill.sea and analysis.fill.sea.volume and "filled" in self._files:
            style = raster_style(
                sea(self.settings.sea_level or 0, analysis.ground.unit), analysis.ground.unit
            )
            layers = [*layers, Styled(SEA_LAYER, "sea", "", self._files["filled"], [style])]
        group = compose(stem, layers, shading, self.settings.filters_puddles)
        texts[layer_file_name(stem)] = layer_file(
            with_plain_names(group, self.folder, self.settings.out_dir), analysis.grid
        )
        for file, text in texts.items():
            path, name = self._place(file)
            with writing(name):
                path.write_text(text, "utf-8")

    def _surface_to_shade(self, sources: Sequence[Source]) -> str | None:
        """Return the file for the hillshade, or None for the input, whose hollows are unfilled."""
        changes = (*OUTPUTS["ground"].asked_by, *(option.name for option in fields(Reading)))
        as_it_came = not any(map(self.settings.has, changes))
        is_one_file = len(sources) == 1 and sources[0].path.suffix.lower() in (".tif", ".tiff")
        shows_the_input = (
            self.settings.rain and as_it_came and is_one_file and isinstance(sources[0].path, Path)
        )
        return self._files.get("ground") or (None if shows_the_input else self._files.get("filled"))


def _in_turn(writers: Mapping[str, Writer], names: list[str]) -> dict[str, list[Styled]]:
    return {name: writers[name]() for name in names}
