"""The declared options, outputs and presets, which the zip carries as JSON."""

import json
from pathlib import Path

FOLDER = Path(__file__).parent
DECLARED = json.loads((FOLDER / "declarations.json").read_text("ascii"))
