"""Where an input is: a path, or a URL or GDAL /vsi path, whose secrets are never shown."""

import os
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from geoflood.errors import without_secrets

_FILE_SYSTEMS = {"s3": "/vsis3/", "gs": "/vsigs/", "az": "/vsiaz/"}
REMOTE = re.compile(r"(https?|s3|gs|az)://|/vsi\w+[/?]", re.IGNORECASE)


@dataclass(frozen=True, repr=False)
class Remote:
    """What only GDAL can reach. It has as much of a Path as messages and names need."""

    given: str

    def __str__(self) -> str:
        return without_secrets(self.given, whole=True)

    __repr__ = __str__

    @property
    def has_secret(self) -> bool:
        return str(self) != self.given

    @property
    def name(self) -> str:
        return PurePosixPath(unquote(str(self))).name

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    def absolute(self) -> "Remote":
        return self


Address = Path | Remote


def address_of(given: "str | os.PathLike[str] | Remote") -> Address:
    if isinstance(given, Remote):
        return given
    # A Path has merged the two slashes.
    text = re.sub(r"^(https?|s3|gs|az):[/\\](?=\w)", r"\1://", os.fspath(given))
    return Remote(text) if REMOTE.match(text) and not os.path.exists(text) else Path(given)


def gdal_name(address: Address) -> str:
    if isinstance(address, Path):
        return str(address.absolute())
    if address.given.startswith("/"):
        return address.given
    scheme, _, rest = address.given.partition("://")
    if bucket := _FILE_SYSTEMS.get(scheme.lower()):
        return bucket + rest
    return f"/vsicurl/{scheme.lower()}://{rest.partition('#')[0].replace(' ', '%20')}"
