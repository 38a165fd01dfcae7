"""Fills a template, so that whatever is not marked as markup stays text."""

import html
import json
from importlib.resources import files
from string import Template


class Markup(str):
    """HTML that `filled` leaves as it is."""


def resource(name: str) -> Markup:
    return Markup((files(__package__) / name).read_text(encoding="utf-8"))


def filled(template: str, **values: object) -> Markup:
    """`template` with each $name replaced by its value, which is escaped unless it is `Markup`."""
    return Markup(Template(template).substitute({name: _escaped(value) for name, value in values.items()}))


def each(template: str, words: tuple[str, ...] | list[str]) -> Markup:
    """`template` once for each of `words`, which takes the place of $words."""
    return Markup("".join(filled(template, words=one) for one in words))


def script_data(value: object) -> Markup:
    """JSON that cannot end the script element that holds it."""
    return Markup(json.dumps(value, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"))


def notebook_frame(page: str) -> str:
    """The page in a frame, which keeps its styles and scripts apart from the notebook's."""
    return filled(
        '<iframe title="Scene" sandbox="allow-scripts" style="width:100%;height:720px;border:0" srcdoc="$page">'
        "</iframe>",
        page=str(page),
    )


def _escaped(value: object) -> str:
    if isinstance(value, Markup):
        return value
    return html.escape(str(value)).encode(errors="replace").decode()  # a file's name need not be Unicode
