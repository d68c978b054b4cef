"""Write the files of one job into its staging folder."""

from dataclasses import dataclass, field
from pathlib import Path
from xml.etree.ElementTree import Element

from geoflood.errors import writing
from geoflood.hydrology.flood import Flood
from geoflood.hydrology.thumbnail import thumbnail
from geoflood.io.geotags import Format
from geoflood.io.geotiff import write_geotiff
from geoflood.io.mosaic import Mosaic
from geoflood.job.findings import Stats, balance_stats
from geoflood.job.settings import Settings
from geoflood.layers import LAYERS, band_labels, layer_unit
from geoflood.legends import number
from geoflood.names import layer_file_name, output_files, style_file
from geoflood.qgis.layer_file import layer_file
from geoflood.qgis.map import compose, hillshades
from geoflood.qgis.markup import qml
from geoflood.qgis.raster_styles import raster_style
from geoflood.qgis.vector_styles import vector_styles


@dataclass
class Products:
    flood: Flood
    surface: Mosaic
    unit: str
    """That of the heights."""
    stem: str
    folder: Path
    settings: Settings
    stats: Stats
    """Gains the figures that only some outputs bring."""
    _styles: dict[str, list[Element]] = field(default_factory=dict)

    def write(self) -> None:
        outputs = self.settings.outputs
        for output in outputs:
            if output in LAYERS:
                self._write_raster(output)
        if "accumulation" in outputs:
            self.stats |= balance_stats(self.flood)
        if "puddles" in outputs:
            self._write_puddles()
        if "preview" in outputs:
            self._write_preview()
        if self._styles:
            self._write_map()

    @property
    def _files(self) -> dict[str, str]:
        return output_files(self.stem, self.settings.outputs)

    def _place(self, file: str) -> tuple[Path, str]:
        """Where a file is written, and what messages call it."""
        return self.folder / file, str(self.settings.out_dir / file)

    def _write_raster(self, output: str) -> None:
        settings, layer = self.settings, LAYERS[output]
        connectivity = settings.model.routing.connectivity
        form = Format(
            labels=band_labels(output, connectivity),
            unit=layer_unit(output, self.unit, settings.model),
            nodata=layer.nodata,
            tags=settings.shaping() | {"outputs": ",".join(settings.outputs)},
            compress=settings.compress,
            resampling=layer.resampling if settings.overviews else None,
            smooth=layer.smooth,
        )
        path, name = self._place(self._files[output])
        found = write_geotiff(self.flood.raster(output), self.flood.grid, path, form, name=name)
        self._styles[output] = raster_style(output, found[0], form.unit or "", connectivity)

    def _write_puddles(self) -> None:
        from geoflood.hydrology.outlines import outlines
        from geoflood.io.vector import write_csv, write_geopackage

        flood, styles = self.flood, vector_styles(self.unit)
        puddles = flood.puddles(self.unit)
        path, name = self._place(self._files["puddles_csv"])
        write_csv(puddles.table, path, name=name)
        polygons = outlines(puddles, flood.depth, flood.grid, flood.model.routing.connectivity)
        path, name = self._place(self._files["puddles"])
        documents = {layer: qml(style) for layer, style in styles.items()}
        write_geopackage(puddles.table, polygons, flood.grid, documents, path, name=name)
        self._styles |= styles
        self.stats |= {"puddles_found": puddles.total, "puddles_kept": puddles.table["id"].size}

    def _write_preview(self) -> None:
        from geoflood.io.preview import write_preview

        flood, model = self.flood, self.settings.model
        small = thumbnail(flood.heights, flood.depth, flood.accumulation.values)
        subtitle = (
            f"Where rain stands and runs: {number(self.stats['volume_m3'] or 0)} m³ stored, "
            f"{model.routing.connectivity} neighbours, exponent {model.exponent:g}"
        )
        units, texts = (self.unit, model.accumulation_units), (self.stem, subtitle)
        path, name = self._place(self._files["preview"])
        write_preview(small, flood.grid, units, texts, path, name=name)

    def _write_map(self) -> None:
        stem, settings = self.stem, self.settings
        texts = {style_file(stem, layer): qml(style) for layer, style in self._styles.items()}
        shading = hillshades(stem, self._files, self.surface, self.unit, settings.out_dir)
        wet_share = (self.stats["wet_cells"] or 0) / (self.stats["valid_cells"] or 1)
        connectivity = settings.model.routing.connectivity
        group = compose(stem, self._files, self._styles, connectivity, shading, wet_share)
        texts[layer_file_name(stem)] = layer_file(group, self.flood.grid)
        for file, text in texts.items():
            path, name = self._place(file)
            with writing(name):
                path.write_text(text, "utf-8")
