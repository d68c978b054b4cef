"""The summary of a job. Its file marks the job as finished, and lets a later run skip it."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from geoflood.errors import writing
from geoflood.io.read.source import stamp
from geoflood.io.write.checksums import Checksum, read_checksums
from geoflood.job.discovery import Job
from geoflood.job.inputs import Inputs
from geoflood.spec.filenames import all_files, summary_file
from geoflood.spec.options import Settings
from geoflood.version import __version__

FORMAT = 1

Summary = dict[str, Any]


def new_summary(job: Job, settings: Settings) -> Summary:
    """Return the summary of a job that has not yet succeeded."""
    return {
        "format": FORMAT,
        "version": __version__,
        "input": job.name,
        "inputs": [],
        "status": "failed",
        "error": None,
        "warnings": [],
        "options": settings.recorded(),
        "outputs": {},
        "files": {},
        "stats": {},
    }


def stamp_inputs(inputs: Inputs) -> list[dict[str, Any]]:
    """Return the path, size and time of every input file."""
    stamps = [each for file in inputs.files for source in file.sources for each in source.stamps]
    stamps += map(stamp, inputs.feature_files)
    return list({each["path"]: dict(each) for each in stamps}.values())


def write_summary(
    summary: Summary, folder: Path, stem: str, out_dir: Path, known: Mapping[str, Checksum]
) -> None:
    """Add the checksums of the files in `folder`, but for the `known`, and write the summary."""
    with writing(out_dir / summary_file(stem)):
        names = [file.name for file in sorted(folder.iterdir()) if file.is_file()]
        found = read_checksums(folder, (name for name in names if name not in known)) | {**known}
        summary["files"] = {name: found[name]._asdict() for name in names}
        text = json.dumps(summary, indent=2, allow_nan=False)
        (folder / summary_file(stem)).write_text(f"{text}\n", encoding="ascii")


def finished_before(summary: Summary, stem: str, settings: Settings) -> Summary | None:
    """Return the stored summary if its files, inputs and options are unchanged, else None."""
    folder = settings.out_dir
    try:
        stored: Summary = json.loads((folder / summary_file(stem)).read_bytes())
        # An option that came with a later release had its default then.
        stored["options"] = Settings().recorded() | stored["options"]
        # "all" may have had fewer extras then, or have had to leave them out.
        settings = settings.without_extras(but=stored["options"]["outputs"])
        wanted = summary | {"options": settings.recorded()}
        same = all(stored[key] == wanted[key] for key in ("format", "inputs", "options"))
        names = {*all_files(stem, settings.outputs, settings), *stored["files"]} - {
            summary_file(stem)
        }
        whole = same and all(
            stored["files"][name] == found._asdict()
            for name, found in read_checksums(folder, names).items()
        )
        complete = stored["status"] == "ok" and stored.keys() >= summary.keys()
    except (OSError, ValueError, LookupError, TypeError):
        return None
    return stored if whole and complete else None


def files_before(stem: str, settings: Settings) -> list[str]:
    """Return the files that the stored summary lists."""
    try:
        stored = json.loads((settings.out_dir / summary_file(stem)).read_bytes())
        return [name for name in stored["files"] if name.startswith(stem)]
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return []


def located(summary: Summary, out_dir: Path) -> Summary:
    """Return the summary with the folder added to its outputs' paths."""
    return summary | {"outputs": {k: str(out_dir / v) for k, v in summary["outputs"].items()}}
