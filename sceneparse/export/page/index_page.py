"""A batch's index: a card for each photo, with those that need a second look first."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote

from sceneparse.export.page.document import Markup, each, filled, resource

_PARSED = (
    '<li><a href="$page"><img src="$overlay" alt="" loading="lazy"><h3>$name</h3></a><p>$summary</p>$doubts</li>'
)
_FAILED = '<li><h3>$name</h3><p class="doubt">$summary</p></li>'


@dataclass(frozen=True)
class Entry:
    name: str
    stem: str | None  # of its outputs, beside the index; None if it failed
    summary: str  # or why it failed
    doubts: tuple[str, ...] = ()


def index_page(entries: Sequence[Entry]) -> str:
    """HTML text: the doubted photos, the failed ones, then the rest, each in the order given."""
    groups = {
        "Doubted": [entry for entry in entries if entry.doubts],
        "Failed": [entry for entry in entries if entry.stem is None],
        "Parsed": [entry for entry in entries if entry.stem is not None and not entry.doubts],
    }
    groups = {name: group for name, group in groups.items() if group}
    section = "<section><h2>$name</h2><ul>$cards</ul></section>"
    sections = (
        filled(section, name=name, cards=Markup("".join(map(_card, group)))) for name, group in groups.items()
    )
    return filled(
        resource("index.html"),
        title=f"{len(entries)} photos",
        style=Markup(resource("base.css") + resource("index.css")),
        figures=each("<li>$words</li>", [f"{len(group)} {name.lower()}" for name, group in groups.items()]),
        sections=Markup("".join(sections)),
    )


def _card(entry: Entry) -> str:
    if entry.stem is None:
        return filled(_FAILED, name=entry.name, summary=entry.summary)
    link, doubts = quote(os.fsencode(entry.stem)), each('<p class="doubt">$words</p>', entry.doubts)
    files = {"page": f"{link}.html", "overlay": f"{link}.overlay.png"}
    return filled(_PARSED, name=entry.name, summary=entry.summary, doubts=doubts, **files)
