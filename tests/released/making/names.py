"""Made ../names.json and ../phase_tables.json. It runs only against b8eb79e, so it is never run again."""

import json
import re
from pathlib import Path

from perilune_automation.registry import find_maneuver, maneuver_names
from released.surveys import SURVEYS

FOLDER = Path(__file__).parents[1]
INTERNAL = re.compile(
    r"(perilune\.(guidance\.)?)?(Ship\.(dossier|row)|Command\.packed|Maneuver\.state_adapter|Scenario\.cast)\b"
    r"|Ship\.body\.(?!(name|mu|radius|pole|spin|soi)$)|Ship\.target\(\)\.(?!(name|kind|state)\b)"
)
"""What the manual never showed, and only hands out or belongs to a type of the internal packages."""


def write(name, content):
    (FOLDER / name).write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n", "utf-8")


if __name__ == "__main__":
    write("phase_tables.json", {name: list(find_maneuver(name).phases) for name in maneuver_names()})
    surveyed = {part: set(survey()) for part, survey in SURVEYS.items()}
    write("names.json", {part: sorted(one for one in surveyed[part] if not INTERNAL.match(one)) for part in surveyed})
