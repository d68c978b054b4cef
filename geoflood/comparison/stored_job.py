"""A finished job on the disk. Its files are opened when they are first asked for."""

import os
import re
from collections.abc import Iterable
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rasterio.crs import CRS

from geoflood.comparison.summaries import find_summary, read_summary, stem_in
from geoflood.errors import FileError, GeofloodError, handling_warnings, warn
from geoflood.features.batches import FeatureBatch
from geoflood.georef.grid import Grid
from geoflood.georef.heights import METRES_PER_UNIT, height_unit
from geoflood.io.read.bands import choose_bands
from geoflood.io.read.headers import source_of_band
from geoflood.io.read.mosaic import Mosaic, Tile
from geoflood.io.read.source import Source, guarded, stamp
from geoflood.io.read.tiles import open_surface
from geoflood.io.write.checksums import read_checksums
from geoflood.job.summary import Summary
from geoflood.spec.feature_sources import FEATURES, FeatureFile
from geoflood.spec.filenames import is_raster_name
from geoflood.spec.options import WET_METRES, Reading, Settings
from geoflood.spec.outputs import OUTPUTS, RASTERS

if TYPE_CHECKING:
    from geoflood.hydrology.exposure.assets import Assets

_COPY_OF_A_LAYER = re.compile(r"(?<=[/\\])layer-[0-9a-f]{16}[/\\].*")


@dataclass
class StoredJob:
    """A job's summary, and the files beside it."""

    path: Path  # of the summary
    summary: Summary

    @classmethod
    def at(cls, path: Path) -> "StoredJob":
        """Open the job of a summary, or of a folder that holds just one."""
        file = find_summary(path)
        return cls(file, read_summary(file))

    @property
    def options(self) -> dict[str, Any]:
        """The options, as the summary records them."""
        options: dict[str, Any] = self.summary["options"]
        return options

    @property
    def outputs(self) -> dict[str, str]:
        """The name of each output's file, by its key."""
        outputs: dict[str, str] = self.summary["outputs"]
        return outputs

    @property
    def stem(self) -> str:
        """The stem of its files."""
        return stem_in(self.summary)

    @property
    def own_files(self) -> list[Path]:
        """Its inputs, and all that it wrote."""
        names = (*self.summary["files"], *(each["path"] for each in self.summary["inputs"]))
        return [self.path, *(self.path.parent / name for name in names)]

    def file(self, key: str) -> Path:
        """Return the file of an output, or raise an error if it is gone."""
        if not os.path.isfile(file := self.path.parent / self.outputs[key]):
            raise FileError(f"{file} is missing; put it back, or run its job again.")
        return file

    def stat(self, name: str) -> float:
        """Return one of its statistics, or raise an error if the summary has lost it."""
        if not isinstance(value := self.summary["stats"].get(name), int | float):
            raise FileError(f"{self.path} has no number for {name}; run the job again.")
        return value

    def warn_if_altered(self, keys: Iterable[str]) -> None:
        """Warn of each of these outputs that is no longer as the job wrote it."""
        names = [self.file(key).name for key in keys]
        for name, found in read_checksums(self.path.parent, names).items():
            if found._asdict() != self.summary["files"].get(name):
                warn(
                    f"{self.path.parent / name} has changed since its job wrote it, and was "
                    "compared as it is now; run the job again if its values were edited."
                )

    def fingerprint(self, value: Any) -> Any:
        """Return what is equal for equal values of an option: for a file, also its size and time.

        Nothing tells whether arrays were equal, so each gets a fingerprint of its own.
        """
        if not isinstance(value := without_temporary_folders(value), str):
            return value
        for each in self.summary["inputs"]:
            if value == each["path"] or value.startswith(f"{each['path']}|"):
                keys = value.removeprefix(each["path"])
                return Path(each["path"]).name, keys, each["size"], each["mtime"]
        return (value, self.path.resolve()) if value == "an array" else value

    @cached_property
    def grid(self) -> Grid | None:
        """The grid of its rasters, or else of its DEM. None if neither is there."""
        found = self._first_raster(RASTERS) or self._dem
        return found.grid if found else None

    @cached_property
    def unit(self) -> str:
        """The height unit. Warns if nothing tells it."""
        of_heights = (name for name, row in RASTERS.items() if row.unit == "{height}")
        raster = self._first_raster(of_heights) or self._dem
        if not (raster or self.options["z_unit"]):
            warn(
                f"The job {self.path} has no raster of heights or depths, and its DEM has moved "
                "or changed, so its heights are taken for metres; run it again if they are not."
            )
        with _quietly():
            declared = raster.unit if raster else None
            return height_unit(self.options["z_unit"], declared, self.grid or Grid((1, 1)))

    @property
    def metres(self) -> float:
        """The metres in the height unit."""
        return METRES_PER_UNIT[self.unit]

    @property
    def wet_depth(self) -> float:
        """The depth that water must exceed, in the height unit."""
        given = self.options["wet_depth"]
        return WET_METRES / self.metres if given is None else float(given)

    def raster(self, key: str) -> Mosaic:
        """Open an output by its header."""
        source = _open(self.file(key))
        assert self.grid
        source.grid.require_same(self.grid, str(source.path), "its job", "run the job again")
        return Mosaic((Tile(source, 0, 0),), self.grid)

    @cached_property
    def ground(self) -> Mosaic | None:
        """The ground that the water stood on: the corrected one, or the DEM. None if it is gone."""
        if self.has("ground"):
            return self.raster("ground")
        defaults = Settings().recorded()
        is_corrected = any(self.options[k] != defaults[k] for k in OUTPUTS["ground"].asked_by)
        return None if is_corrected else self._dem

    @cached_property
    def surface(self) -> Mosaic | None:
        """The best heights that are left, for a hillshade."""
        return self.ground or self._dem or (self.raster("filled") if self.has("filled") else None)

    @cached_property
    def exposure(self) -> "Assets":
        """The table `exposure`."""
        return self.table("exposure")

    def table(self, name: str) -> "Assets":
        """Read a table of the user's own shapes. All its columns are among the `fields`."""
        from geoflood.hydrology.exposure.assets import Assets
        from geoflood.io.vector.amounts import AmountFields
        from geoflood.io.vector.sources import load

        file = FeatureFile(self.file(name), (("layername", name),))
        with _quietly():
            raw = load(file, FEATURES["assets"], AmountFields(str(file.path), []))
            first = next(raw)
            grid = self.grid or Grid((1, 1), crs=first.crs and CRS.from_user_input(first.crs))
            batches = chain([first], raw)
            return Assets.read(
                (FeatureBatch(b.shapes, b.fields, np.zeros(b.shapes.size)) for b in batches), grid
            )

    def has(self, key: str) -> bool:
        """Return whether it made an output, and the file is still there."""
        return key in self.outputs and os.path.isfile(self.path.parent / self.outputs[key])

    def _first_raster(self, names: Iterable[str]) -> Source | None:
        rows = [RASTERS[name] for name in names if not RASTERS[name].by_direction]
        keys = (
            key
            for row in rows
            for key, file in self.outputs.items()
            if key == row.name or (row.each and key.startswith(row.name) and file.endswith(".tif"))
        )
        return next((_open(self.file(key)) for key in keys if self.has(key)), None)

    @cached_property
    def _dem(self) -> Mosaic | None:
        """The DEM as the job read it, if its files are local and unchanged."""
        inputs, options = self.summary["inputs"], self.options
        amounts = [*(options["rain"] or {}).values(), *options.values()]
        others = {each.partition("|")[0] for each in amounts if isinstance(each, str)}
        tiles = [
            e for e in inputs if is_raster_name(Path(e["path"]).name) and e["path"] not in others
        ]
        stamps = tiles if options["mosaic"] else inputs[:1]
        paths = [(self.path.parent / each["path"]).absolute() for each in stamps]
        with suppress(OSError, GeofloodError), _quietly():
            now = (stamp(p) | {"path": e["path"]} for p, e in zip(paths, stamps, strict=True))
            if stamps and list(now) == stamps:
                reading = Reading(**{each.name: options[each.name] for each in fields(Reading)})
                dem = open_surface(paths, reading, tiles=bool(options["mosaic"]))
                if raster := self._first_raster(RASTERS):
                    dem.grid.require_same(raster.grid, "The DEM", "its job", "")
                return dem
        return None


def without_temporary_folders(value: Any) -> Any:
    """Return an option's value, with the QGIS plugin's copies of layers named by checksum alone."""
    if isinstance(value, list):
        return list(map(without_temporary_folders, value))
    copy = _COPY_OF_A_LAYER.search(value) if isinstance(value, str) else None
    return copy[0] if copy else value


def _open(file: Path) -> Source:
    def source() -> Source:
        (band,) = choose_bands(file.absolute(), None, tiles=False)
        return source_of_band(file.absolute(), band, Reading(), heights=False)

    with _quietly():
        return guarded(file, source, strict=False)


def _quietly() -> AbstractContextManager[None]:
    """Drop the warnings on a job's inputs, which the job itself has given."""
    return handling_warnings(lambda _: None)
