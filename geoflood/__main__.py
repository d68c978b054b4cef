"""The command as a process of its own."""

import sys

from geoflood import cli


class _NotNeeded:
    """dask, numba and pyogrio import these if they can, which takes longer than a small job."""

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("geopandas", "pandas", "pyarrow", "scipy"):
            raise ModuleNotFoundError(f"The geoflood command does without {name}.", name=name)


def main() -> None:
    sys.meta_path.insert(0, _NotNeeded())
    cli.main(prog_name="geoflood")


if __name__ == "__main__":
    main()
