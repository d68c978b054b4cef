"""What geoflood declares of itself, since the plugin cannot import it."""

import json
from pathlib import Path

FOLDER = Path(__file__).parent
DECLARED = json.loads((FOLDER / "declarations.json").read_text("ascii"))
