"""The bundled scenarios. Each file's first line is a comment that says what it is."""

from pathlib import Path

EXAMPLES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
