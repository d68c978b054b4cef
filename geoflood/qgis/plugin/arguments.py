"""Turn the dialog's values into geoflood's command line."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingContext, QgsProcessingException, QgsProcessingFeedback

from .fields import OPTIONS, PICKERS, USUAL_OUTPUTS, Field, allowed, output_names
from .layers import exported, name_of, raster_keys, source_of, without_credentials
from .messages import Layer, with_field_names, with_layer_names
from .parameters import AUTOMATIC


class Arguments:
    """The arguments of one run, and the variables that hold its credentials."""

    def __init__(
        self,
        algorithm: Any,
        values: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
        scratch: Path,
    ) -> None:
        self._algorithm, self._values, self._context = algorithm, values, context
        self._feedback, self._scratch = feedback, scratch
        self.fields: list[Field] = algorithm.fields()
        self._labels: dict[str, str] = {}  # of the last field that gave each option
        self.credentials: dict[str, str] = {}
        self.layers: dict[str, Layer] = {}  # by their files
        self.dem = self._raster_layer("input")

    def line(self) -> list[str]:
        """Return the flags and the DEM. The command checks them."""
        found: list[tuple[str, str | None]] = []
        for field in self.fields:
            flag = field["flag"]
            if field["form"] == "switch":
                on = self._algorithm.parameterAsBoolean(*self._asked(field["name"]))
                if on != OPTIONS[flag]["default"]:
                    found.append((flag if on else f"no_{flag}", None))
            elif text := self._text(field):
                is_in_its_place = "typed_default" in field
                found.append((flag, self._merged(field, text, found) if is_in_its_place else text))
                self._labels[flag] = field["label"]

        given = {flag for flag, _ in found}
        keys = raster_keys(self.dem, self._band("input"))
        found += [(flag, text) for flag, text in keys.items() if flag not in given]
        chosen = [] if self._is_blank("outputs") else output_names(self._values["OUTPUTS"])
        if set(chosen) == set(OPTIONS["outputs"]["choices"]):  # by Select All
            chosen = allowed(chosen, given)
        is_usual = not chosen or set(chosen) == set(USUAL_OUTPUTS)
        found.append(("outputs", ",".join(self._algorithm.outputs(given) if is_usual else chosen)))
        flags = (f"--{k.replace('_', '-')}" + f"={text}" * (text is not None) for k, text in found)
        return [*flags, "--", self._file(self.dem)]

    def reworded(self, message: str) -> str:
        """Return a message that names the dialog's layers and fields, not files and flags."""
        return with_field_names(with_layer_names(message, self.layers, self.fields), self.fields)

    def _merged(self, field: Field, file: str, found: list[tuple[str, Any]]) -> str:
        """Take the option's earlier value out of `found`, and return what stands for both."""
        flag = field["flag"]
        typed = dict(found).get(flag)
        if typed:
            found.remove((flag, typed))
        if not typed or typed == str(field["typed_default"]):
            return file
        if field["several"]:
            return f"{typed},{file}"
        raise QgsProcessingException(
            f'Give "{self._labels[flag]}" or "{field["label"]}", not both.'
        )

    def _text(self, field: Field) -> str:
        algorithm, name, form = self._algorithm, field["name"], field["form"]
        asked, is_on_map = self._asked(name), form in ("raster", "features", "point", "extent")
        if form in ("choices", *PICKERS) or (is_on_map and self._is_blank(name)):
            return ""
        if form == "raster":
            return self._raster(field)
        if form == "features":
            return self._features(field)
        if form == "point":
            point = algorithm.parameterAsPoint(*asked, self.dem.crs())
            return f"{point.x()!r},{point.y()!r}"
        if form == "extent":
            box = algorithm.parameterAsExtent(*asked, self.dem.crs())
            return f"{box.xMinimum()!r},{box.yMinimum()!r},{box.xMaximum()!r},{box.yMaximum()!r}"
        text: str = algorithm.parameterAsString(*asked)
        if field["choices"] and text == AUTOMATIC:
            return ""
        return str(algorithm.parameterAsInt(*asked)) if text and form == "count" else text

    def _raster(self, field: Field) -> str:
        layer, band = self._raster_layer(field["name"]), self._band(field["name"])
        keys = list(raster_keys(layer, band).items())
        for picker in self._pickers(field["name"], "sum"):
            if self._algorithm.parameterAsBoolean(*self._asked(picker["name"])):
                if band:
                    raise QgsProcessingException(f'Give a band or "{picker["label"]}", not both.')
                keys.append(("band", "sum"))
        return self._passed(self._file(layer), name_of(layer), field, keys)

    def _features(self, field: Field) -> str:
        name = field["name"]
        if (source := self._algorithm.parameterAsSource(*self._asked(name))) is None:
            error = self._algorithm.invalidSourceError(self._values, name.upper())
            raise QgsProcessingException(without_credentials(error))
        file = exported(source, self._scratch / f"{name}.gpkg", self._context)
        keys = [
            (picker["key"], self._algorithm.parameterAsString(*self._asked(picker["name"])))
            for picker in self._pickers(name, "field", "key")
        ]
        layer = self._algorithm.parameterAsVectorLayer(*self._asked(name))
        return self._passed(file, field["label"] if layer is None else name_of(layer), field, keys)

    def _passed(self, file: str, name: str, field: Field, keys: list[tuple[str, str]]) -> str:
        """Return a layer's file with its keys, and keep its name for messages."""
        text = "".join(f"|{key}={value}" for key, value in keys if value)
        self.layers[file] = Layer(name, field, text)
        return file + text

    def _raster_layer(self, name: str) -> Any:
        if (layer := self._algorithm.parameterAsRasterLayer(*self._asked(name))) is None:
            error = self._algorithm.invalidRasterError(self._values, name.upper())
            raise QgsProcessingException(without_credentials(error))
        return layer

    def _band(self, name: str) -> int | None:
        """Return the band that is picked for a layer."""
        (picker,) = self._pickers(name, "band")
        if self._is_blank(picker["name"]):
            return None
        band: int = self._algorithm.parameterAsInt(*self._asked(picker["name"]))
        if band < 1:
            raise QgsProcessingException(f'"{picker["label"]}" counts from 1, so not {band}.')
        return band

    def _file(self, layer: Any) -> str:
        """Return a raster layer's file or URL, and keep its credentials."""
        source = source_of(layer)
        if source.open_options:
            self._feedback.pushWarning(
                f"The layer {name_of(layer)} is read without its open options "
                f"({', '.join(source.open_options)}). If they matter, save it as a GeoTIFF first."
            )
        for key, value in source.credentials.items():
            if self.credentials.setdefault(key, value) != value:
                raise QgsProcessingException(
                    f"The layer {name_of(layer)} needs another {key} than the other layers. Save "
                    "one of them as a GeoTIFF first."
                )
        return source.file

    def _pickers(self, parent: str, *forms: str) -> list[Field]:
        return [f for f in self.fields if f["form"] in forms and f["parent"] == parent]

    def _asked(self, name: str) -> tuple[dict[str, Any], str, QgsProcessingContext]:
        return self._values, name.upper(), self._context

    def _is_blank(self, name: str) -> bool:
        return is_blank(self._values.get(name.upper()))


def is_blank(value: Any) -> bool:
    """Return whether a parameter's value stands for an empty field."""
    is_empty = isinstance(value, (str, list)) and not value
    return value is None or is_empty or bool(getattr(value, "isNull", bool)())
