"""The address of an input: a local path, a URL or a GDAL /vsi path."""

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
    """A URL or /vsi path. It prints without secrets, and has the parts of `Path` that we use."""

    given: str

    def __str__(self) -> str:
        return without_secrets(self.given, whole=True)

    __repr__ = __str__

    @property
    def has_secret(self) -> bool:
        """Whether it holds a password or a query."""
        return str(self) != self.given

    @property
    def name(self) -> str:
        """The file's name."""
        return PurePosixPath(unquote(str(self))).name

    @property
    def suffix(self) -> str:
        """The file's extension."""
        return PurePosixPath(self.name).suffix

    def absolute(self) -> "Remote":
        """Return it unchanged, for code that also takes a `Path`."""
        return self


Address = Path | Remote


def address_of(given: "str | os.PathLike[str] | Remote") -> Address:
    """Return a `Remote` for a URL or /vsi path, and otherwise a `Path`."""
    if isinstance(given, Remote):
        return given
    # A Path has merged the two slashes.
    text = re.sub(r"^(https?|s3|gs|az):[/\\](?=\w)", r"\1://", os.fspath(given))
    return Remote(text) if REMOTE.match(text) and not os.path.exists(text) else Path(given)


def gdal_name(address: Address) -> str:
    """Return the name under which GDAL opens an address."""
    if isinstance(address, Path):
        return str(address.absolute())
    if address.given.startswith("/"):
        return address.given
    scheme, _, rest = address.given.partition("://")
    if bucket := _FILE_SYSTEMS.get(scheme.lower()):
        return bucket + rest
    return f"/vsicurl/{scheme.lower()}://{rest.partition('#')[0].replace(' ', '%20')}"
