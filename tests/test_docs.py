"""Every Python example and every `sceneparse` command in the docs, and every example in a docstring, runs."""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

import sceneparse
from sceneparse.cli import main

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S))


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples(page):
    exec(blocks(page, "python"), names := {})
    assert names["scene" if "scene" in names else "scan"].floor.role == "floor"


@pytest.mark.parametrize("command", re.findall(r"^sceneparse (.*)", "".join(blocks(p, "sh") for p in PAGES), re.M))
def test_commands(command):
    assert main(shlex.split(command, comments=True)) == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


PACKAGE = Path(sceneparse.__file__).parent
WITH_EXAMPLES = [path for path in sorted(PACKAGE.rglob("*.py")) if ">>> " in path.read_text()]


@pytest.fixture(scope="module")
def example_scene():
    return sceneparse.parse(ROOT / "docs" / "room.jpg")


@pytest.mark.parametrize("path", WITH_EXAMPLES, ids=lambda path: path.relative_to(PACKAGE).as_posix())
def test_docstring_examples(path, example_scene):
    name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
    names = {"sceneparse": sceneparse, "np": np, "scene": example_scene}
    failed, tried = doctest.testmod(importlib.import_module(name), extraglobs=names)
    assert tried and not failed
