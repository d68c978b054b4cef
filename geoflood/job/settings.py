"""The options of a run, checked before any work."""

import math
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Any

from geoflood.errors import UsageError
from geoflood.options import (
    COMPRESSIONS,
    OUTPUTS,
    Model,
    Routing,
    check_choice,
    check_chunk_side,
    check_count,
    check_nodata,
    check_runoff,
    parse_outputs,
)

_SIZE = re.compile(r"(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?", re.IGNORECASE)


@dataclass(frozen=True)
class Settings:
    out_dir: Path
    outputs: tuple[str, ...]
    model: Model
    runoff: Path | None = None
    band: int | None = None
    nodata: float | None = None
    mosaic: str | None = None
    overwrite: bool = False
    skip_existing: bool = False
    compress: str = "deflate"
    overviews: bool = True
    chunks: int | None = None
    threads: int | None = None
    memory: int | None = None
    scratch: Path | None = None
    scheduler: str | None = None

    @classmethod
    def parse(cls, *, outputs: str | Iterable[str], **options: Any) -> "Settings":
        """From the flat keywords of the command and of `run`."""

        def take(kind: type) -> dict[str, Any]:
            return {f.name: options.pop(f.name) for f in fields(kind) if f.name in options}

        for switch in ("route_flats", "overviews"):
            options[switch] = bool(options[switch])
        model = Model(Routing(**take(Routing)), **take(Model))
        for name in ("out_dir", "runoff", "scratch"):
            if options[name] == "":
                raise UsageError(f"The path for {name} is empty; is a shell variable unset?")
            options[name] = None if options[name] is None else Path(options[name])
        options["memory"] = parse_size(options["memory"])
        return cls(outputs=parse_outputs(outputs, OUTPUTS), model=model, **options)

    def __post_init__(self) -> None:
        check_choice("compression", self.compress, COMPRESSIONS)
        check_count("band", self.band)
        check_count("number of threads", self.threads)
        check_chunk_side(self.chunks)
        check_nodata(self.nodata)
        if self.overwrite and self.skip_existing:
            raise UsageError("--overwrite and --skip-existing contradict each other; give one.")
        check_runoff(self.runoff, self.outputs)
        if self.mosaic is not None and not re.fullmatch(r"(?!\.+$)[^/\\\0]+", self.mosaic):
            raise UsageError(f"The mosaic's name must be a plain file name, not {self.mosaic!r}.")

    def shaping(self) -> dict[str, Any]:
        """Every option that shapes the files, as JSON can hold it."""
        model = asdict(self.model)
        options = {
            "outputs": list(self.outputs),
            **model.pop("routing"),
            **model,
            "runoff": self.runoff and str(self.runoff.absolute()),
            "band": self.band,
            "nodata": self.nodata,
            "mosaic": self.mosaic,
            "compress": self.compress,
            "overviews": self.overviews,
        }
        return {name: _plain(value) for name, value in options.items()}


def parse_size(size: str | float | None) -> int | None:
    """Bytes, from a number or from text such as 2GB (powers of 1000) or 2GiB (of 1024)."""
    if size is None:
        return None
    match = _SIZE.fullmatch(str(size).strip())
    if not match or not float(match[1]):
        raise UsageError(f"The memory must be a size such as 2GB or 2GiB, not {size!r}.")
    power = "kmgt".index(match[2].lower()) + 1 if match[2] else 0
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)


def _plain(value: Any) -> Any:
    """Numbers in one spelling, whatever type they came in. JSON has no infinity."""
    if isinstance(value, bool) or not isinstance(value, Real):
        return value
    number = float(value)
    if not math.isfinite(number):
        return str(number)
    return int(number) if number.is_integer() and abs(number) < 2**53 else number
