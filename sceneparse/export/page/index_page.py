"""A batch's index: a card for each photo, with those that need a second look first."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from urllib.parse import quote

from sceneparse.export.page.document import Markup, each, filled, resource

_BACK = '<a href="$index" style="color:var(--accent);padding:4px 0;text-decoration:none">&larr; All photos</a>'
_SECTION = '<section id="$name"><h2>$heading</h2><ul>$cards</ul></section>'


class State(Enum):
    """In the order of the index's sections."""

    DOUBTED = "doubted"
    FAILED = "failed"
    UNFINISHED = "unfinished"
    PARSED = "parsed"


@dataclass(frozen=True)
class Entry:
    name: str
    state: State
    summary: str = "A run has not finished this photo. If it was stopped, run it again."  # or why it failed
    doubts: tuple[str, ...] = ()
    link: str | None = None  # the names of files beside the index
    picture: str | None = None


def index_page(entries: Sequence[Entry], passed_over: int) -> str:
    """HTML text. Each section has its photos in natural order: 2.jpg before 10.jpg."""
    entries = sorted(entries, key=lambda entry: (_natural(entry.name), entry.link or ""))
    groups = {state.value: group for state in State if (group := [e for e in entries if e.state == state])}
    figures = [f"{len(group)} {name}" for name, group in groups.items()]
    figures += [f"{counted(passed_over, 'other file')} passed over"] * (passed_over > 0)
    sections = (
        filled(_SECTION, name=name, heading=name.title(), cards=Markup("".join(map(_card, group))))
        for name, group in groups.items()
    )
    return filled(
        resource("index.html"),
        title=counted(len(entries), "photo"),
        style=Markup(resource("base.css") + resource("index.css")),
        figures=each("<li>$words</li>", figures),
        sections=Markup("".join(sections)),
    )


def linked_to_index(page: str, index: str) -> str:
    """A scene's page, with a link to the file named `index` beside it."""
    return page.replace("<header>", "<header>" + filled(_BACK, index=_address(index)), 1)


def counted(count: int, thing: str) -> str:
    return f"{count} {thing}{'s' * (count != 1)}"


def _natural(name: str) -> list[str | int]:
    return [int(part) if odd % 2 else part for odd, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def _address(file: str) -> str:
    return quote(os.fsencode(file))


def _card(entry: Entry) -> str:
    head = filled("<h3>$name</h3>", name=entry.name)
    if entry.picture:
        head = filled('<img src="$file" alt="" loading="lazy">$head', file=_address(entry.picture), head=head)
    if entry.link:
        head = filled('<a href="$file">$head</a>', file=_address(entry.link), head=head)
    summary = each(f"<p{' class=doubt' * (entry.state == State.FAILED)}>$words</p>", [entry.summary])
    return f"<li>{head}{summary}{each('<p class=doubt>$words</p>', entry.doubts)}</li>"
