"""Find and read the summary of a finished job, from any release."""

import json
import os
from contextlib import suppress
from pathlib import Path, PurePosixPath

from geoflood.errors import FileError
from geoflood.job.summary import FORMAT, Summary
from geoflood.spec.filenames import summary_file
from geoflood.spec.options import Settings

_PARTS = {"inputs": list, "options": dict, "outputs": dict, "files": dict, "stats": dict}
_MOST_LISTED = 5
_ADVICE = f"give a job's folder, or its {summary_file('NAME')}"


def find_summary(path: Path) -> Path:
    """Return the path itself, or the only summary in a folder."""
    if not os.path.exists(path):
        raise FileError(f"{path} does not exist; {_ADVICE}.")
    if not os.path.isdir(path):
        return path
    named = sorted(file for file in path.glob(summary_file("*")) if not file.name.startswith("."))
    found = list(filter(_is_a_summary, named)) or named[:1]  # whose fault is then told
    if not found:
        raise FileError(f"{path} holds no summary of a finished job; {_ADVICE}.")
    if len(found) > 1:
        names = [file.name for file in found[:_MOST_LISTED]] + ["..."] * (len(found) > _MOST_LISTED)
        raise FileError(
            f"{path} holds {len(found):,} jobs; give the summary of one: {', '.join(names)}."
        )
    return found[0]


def read_summary(path: Path) -> Summary:
    """Return a summary, with the defaults of later options, and its outputs as plain names."""
    summary = _parsed(path)
    if summary["format"] > FORMAT:
        raise FileError(
            f"{path} has format {summary['format']}, from a later release of geoflood; update "
            "geoflood to compare it."
        )
    if summary["status"] == "failed":
        raise FileError(f"{path} is the summary of a job that failed; run the job again.")
    if lacking := [key for key, kind in _PARTS.items() if not isinstance(summary.get(key), kind)]:
        raise FileError(f"{path} is damaged, as it lacks its {lacking[0]}; run the job again.")
    # The printed JSON has the folder too, which may have moved since.
    names = {
        key: PurePosixPath(str(file).replace("\\", "/")).name
        for key, file in summary["outputs"].items()
    }
    return summary | {"options": Settings().recorded() | summary["options"], "outputs": names}


def summary_path(summary: Summary) -> Path:
    """Return the file of a summary that `run` has returned."""
    return Path(next(iter(summary["outputs"].values()))).with_name(summary_file(stem_in(summary)))


def stem_in(summary: Summary) -> str:
    """Return the stem of a job's files."""
    key, file = next(iter(summary["outputs"].items()))
    return Path(file).stem.removesuffix(f"_{key}")


def _parsed(path: Path) -> Summary:
    try:
        found = json.loads(path.read_bytes()) if path.suffix.lower() == ".json" else None
    except OSError as error:
        raise FileError(f"{path} cannot be read ({error.strerror}).") from error
    except (ValueError, RecursionError) as error:
        raise FileError(f"{path} is damaged, as it is no valid JSON; run the job again.") from error
    if not (isinstance(found, dict) and isinstance(found.get("format"), int) and "status" in found):
        raise FileError(f"{path} is not the summary of a job; {_ADVICE}.")
    return found


def _is_a_summary(path: Path) -> bool:
    with suppress(FileError):
        return bool(_parsed(path))
    return False
