"""Write the files of one job into its staging folder."""

from dataclasses import dataclass
from pathlib import Path

from geoflood.hydrology.flood import Flood
from geoflood.io.geotags import Format
from geoflood.io.geotiff import write_geotiff
from geoflood.io.statistics import Statistics
from geoflood.job.findings import Stats, balance_stats
from geoflood.job.settings import Settings
from geoflood.layers import LAYERS, band_labels, layer_unit
from geoflood.names import output_files


@dataclass(frozen=True)
class Products:
    flood: Flood
    unit: str
    """That of the heights."""
    stem: str
    folder: Path
    settings: Settings

    def write(self) -> Stats:
        """Returns the figures that only some outputs bring."""
        outputs = self.settings.outputs
        stats: Stats = {}
        for output in outputs:
            if output in LAYERS:
                self._write_raster(output)
        if "accumulation" in outputs:
            stats |= balance_stats(self.flood)
        if "puddles" in outputs:
            stats |= self._write_puddles()
        return stats

    def _place(self, output: str) -> tuple[Path, str]:
        """Where a file is written, and what messages call it."""
        file = output_files(self.stem, self.settings.outputs)[output]
        return self.folder / file, str(self.settings.out_dir / file)

    def _write_raster(self, output: str) -> list[Statistics]:
        settings, layer = self.settings, LAYERS[output]
        form = Format(
            labels=band_labels(output, settings.model.routing.connectivity),
            unit=layer_unit(output, self.unit, settings.model),
            nodata=layer.nodata,
            tags=settings.shaping() | {"outputs": ",".join(settings.outputs)},
            compress=settings.compress,
            resampling=layer.resampling if settings.overviews else None,
            smooth=layer.smooth,
        )
        path, name = self._place(output)
        return write_geotiff(self.flood.raster(output), self.flood.grid, path, form, name=name)

    def _write_puddles(self) -> Stats:
        from geoflood.io.outlines import outlines
        from geoflood.io.vector import write_csv, write_geopackage

        flood = self.flood
        puddles = flood.puddles(self.unit)
        path, name = self._place("puddles_csv")
        write_csv(puddles.table, path, name=name)
        polygons = outlines(puddles, flood.depth, flood.grid, flood.model.routing.connectivity)
        path, name = self._place("puddles")
        write_geopackage(puddles.table, polygons, flood.grid, path, name=name)
        return {"puddles_found": puddles.total, "puddles_kept": puddles.table["id"].size}
