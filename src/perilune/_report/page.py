"""Builds HTML. Whatever is not `Markup` is text, and is escaped."""

import base64
import hashlib
import json
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from typing import Any

from perilune._files import writing

_ASSETS = Path(__file__).parent / "assets"


class Markup(str):
    pass


def joined(*children: object) -> Markup:
    return Markup("".join(child if isinstance(child, Markup) else escape(str(child)) for child in children))


def tag(name: str, *children: object, **attributes: object) -> Markup:
    """`name` may end with classes, as in "td.number". An underscore in an attribute's name is a hyphen."""
    name, *classes = name.split(".")
    attributes |= {"class": " ".join(classes)} if classes else {}
    written = "".join(f' {key.replace("_", "-")}="{escape(str(value))}"' for key, value in attributes.items())
    return Markup(f"<{name}{written}>{joined(*children)}</{name}>")


def card(title: str, *children: object, note: str = "") -> Markup:
    return tag("section.card", tag("h2", title, tag("small", note)), *children)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Markup:
    """A heading that starts with ">" is of a column of numbers."""
    kinds = [".number" * heading.startswith(">") for heading in headings]

    def row(cell: str, values: Sequence[object]) -> Markup:
        return tag("tr", *(tag(cell + kind, value) for kind, value in zip(kinds, values, strict=True)))

    head = tag("thead", row("th", [heading.removeprefix(">") for heading in headings]))
    return tag("div.scroll", tag("table", head, tag("tbody", *(row("td", values) for values in rows))))


def outcome(word: str) -> Markup:
    return tag(
        f"span.outcome.{'good' if word == 'completed' else 'bad' if word in ('aborted', 'crashed') else 'open'}", word
    )


def masthead(title: str, subtitle: str, verdict: str, is_good: bool, figures: dict[str, str]) -> Markup:
    heading = tag("h1", title, tag(f"span.verdict.{'good' if is_good else 'bad'}", verdict))
    tiles = (tag("div", tag("dt", label), tag("dd", value)) for label, value in figures.items())
    return tag("header", tag("div", heading, tag("p", subtitle)), tag("dl.figures", *tiles))


def asset(name: str) -> Markup:
    return Markup((_ASSETS / name).read_text("utf-8"))


def write_page(path: Path, title: str, body: Markup, scripts: Sequence[str] = (), data: Any = None) -> None:
    """Its policy lets the browser run this one script, and fetch nothing."""
    script = Markup("\n".join(map(asset, scripts)))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    payload = Markup(json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c"))
    with writing(path) as file:
        file.write(
            f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">'
            f'<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">'
            f"{tag('title', title, ' · Perilune')}{tag('style', asset('style.css'))}</head>\n<body>{body}\n"
            f"{tag('script', payload, type='application/json', id='data')}\n"
            f"{tag('script', script, type='module')}</body></html>\n"
        )
