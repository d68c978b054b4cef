"""The entry point of the `geoflood` command."""

import os
import sys

from geoflood import cli
from geoflood.cli.messages import silence
from geoflood.job.startup import block_optional_imports


def _replace_closed_streams() -> None:
    """Point closed standard streams at the null device.

    Otherwise the next file to be opened takes their number, and gets what libraries print.
    """
    for descriptor, name in enumerate(("stdin", "stdout", "stderr")):
        if getattr(sys, name) is None:
            silence(descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r", closefd=False))


def main() -> None:
    """Set up the process, and run the command line."""
    _replace_closed_streams()
    block_optional_imports()
    # NumPy would start a thread a core, and let them spin, for matrices that no step has.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Or on Windows, click would take d[1].tif for a pattern that names d1.tif.
    cli.main(prog_name="geoflood", windows_expand_args=False)


if __name__ == "__main__":
    main()
