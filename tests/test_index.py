"""A folder's index is true of it after any run."""

import ast
import html
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pytest
from test_page import browser, visit  # noqa: F401 (fixtures)

import sceneparse
from sceneparse.batch import outputs, running
from sceneparse.batch.advice import with_flags
from sceneparse.batch.index import Index
from sceneparse.cli import main
from sceneparse.export.scene_file import from_json

DOUBT = "It is not clear which way up this photo is. Give `up`, such as (0, -1, 0) if it is upright."
PHOTOS = "2.jpg", "10.jpg", "a/odd.jpg", "b/odd.jpg"


class Threads(ThreadPoolExecutor):
    def abandon(self):
        self.shutdown(cancel_futures=True)


@pytest.fixture
def run(scene, photo, tmp_path, monkeypatch, capsys):
    """Runs `parse` beside "photos", and gives what it printed. An "odd" photo is doubted without --up."""
    doubted = sceneparse.Scene(replace(from_json(scene.to_json().encode(), ""), doubts=(DOUBT,)))

    def parse(job, threads):
        if job.photo.stem == "broken" or job.depth:
            return real(job, threads)
        return doubted if job.photo.stem == "odd" and not job.options.up else scene

    def run(*words):
        main(["parse", *map(str, words), "--jobs", "1"])
        return "".join(capsys.readouterr())

    for name in PHOTOS:
        (tmp_path / "private/photos" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(photo, tmp_path / "private/photos" / name)
    real = outputs._parse
    monkeypatch.chdir(tmp_path / "private")
    monkeypatch.setattr(outputs, "_parse", parse)
    monkeypatch.setattr(running, "local_pool", Threads)
    monkeypatch.setattr(sceneparse.Scene, "to_html", lambda *_: f"<header>{html.escape(DOUBT)}</header>")
    return run


def cards(folder="out"):
    """The names in each section of the folder's only index, all of whose links lead to files."""
    (index,) = Path(folder).glob("index*.html")
    text = index.read_text()
    assert all((index.parent / unquote(name)).exists() for name in re.findall(r'(?:href|src)="([^#":]+)"', text))
    sections = re.findall(r'<section id="(\w+)">(.*?)</section>', text)
    return {state: re.findall("<h3>(.*?)</h3>", section) for state, section in sections}


FIRST = {"doubted": ["a/odd.jpg", "b/odd.jpg"], "parsed": ["2.jpg", "10.jpg"]}


def test_outputs_may_move_alone_or_with_their_photos(run, tmp_path, monkeypatch):
    run("photos", "-o", "out", "--html")
    files = sorted(path.name for path in Path("out").iterdir())
    monkeypatch.chdir(shutil.move(tmp_path / "private", tmp_path / "moved"))
    assert run("photos", "-o", "out", "--html").count("already done") == 4 and cards() == FIRST
    out = shutil.move("out", tmp_path / "elsewhere")
    run("photos", "-o", out, "--html", "--up", 0, -1, 0)
    assert cards(out) == {"parsed": list(PHOTOS)} and sorted(path.name for path in out.iterdir()) == files


def test_moved_outputs_are_not_taken_by_another_photo_in_the_same_place(run, tmp_path, monkeypatch):
    run("photos/2.jpg", "-o", "out")
    monkeypatch.chdir(shutil.copytree(tmp_path / "private", tmp_path / "other"))
    Path("photos/2.jpg").write_bytes(Path("photos/2.jpg").read_bytes() + b"another")
    assert "out/2-" in run("photos/2.jpg", "-o", "out")


@pytest.mark.parametrize("page", [["--html"], []])
def test_one_photo_may_be_rerun_as_its_doubt_advises(run, page):
    assert "--up 0 -1 0" in run("photos", "-o", "out", "--html")
    for name in ("index.html", "odd.html"):
        assert "--up 0 -1 0" in (text := Path("out", name).read_text()) and "`up`" not in text
    run("photos/a/odd.jpg", "-o", "out", "--up", 0, -1, 0, *page)
    assert cards() == {"doubted": ["b/odd.jpg"], "parsed": ["2.jpg", "10.jpg", "a/odd.jpg"]}
    assert ('href="odd.html"' in Path("out/index.html").read_text()) == bool(page)


@pytest.mark.parametrize("killed", [False, True])
def test_a_run_may_be_stopped(run, monkeypatch, killed):
    run("photos", "-o", "out", "--html")
    shutil.copy("photos/2.jpg", "photos/b/z.jpg")
    parse = outputs._parse

    def stop(self, job, result):
        if job.photo.parent.name == "a":
            raise KeyboardInterrupt

    def before_b(job, threads):
        if job.photo.parent.name == "b":
            raise KeyboardInterrupt
        if killed:
            monkeypatch.setattr(Index, "update", lambda *_, **__: None)
        return parse(job, threads)

    monkeypatch.setattr(outputs, "_parse", before_b)
    monkeypatch.setattr(Index, "record", stop)
    assert "interrupted" in run("photos", "-o", "out", "--html", "--up", 0, -1, 0)
    stopped = {"doubted": ["b/odd.jpg"], "unfinished": ["b/z.jpg"], "parsed": ["2.jpg", "10.jpg", "a/odd.jpg"]}
    assert cards() == ({"unfinished": [*PHOTOS, "b/z.jpg"]} if killed else stopped)


def test_failures_and_other_files_are_counted_until_they_go(run):
    for name in ("broken.jpg", "notes.txt", "a/film.mov", ".hidden"):
        Path("photos", name).write_text("no")
    for _ in range(2):
        assert "passed over 2 other files" in run("photos", "-o", "photos/out", "--html")
    run("photos/2.jpg", "-o", "photos/out")
    assert cards("photos/out") == FIRST | {"failed": ["broken.jpg"]}
    assert "2 other files passed over" in Path("photos/out/index.html").read_text()
    for path in (Path("photos/broken.jpg"), Path("photos/10.jpg"), *Path("photos/out").glob("10.*")):
        path.unlink()
    run("photos", "-o", "photos/out")
    assert cards("photos/out") == FIRST | {"parsed": ["2.jpg"]}


def test_an_edited_output_leaves_its_photo_one_card(run):
    run("photos", "-o", "out", "--html")
    Path("out/odd.json").write_text("mine")
    run("photos/a/odd.jpg", "-o", "out", "--html", "--up", 0, -1, 0)
    assert {state: len(names) for state, names in cards().items()} == {"doubted": 1, "parsed": 3}


def test_no_page_holds_a_local_path(run, photo, tmp_path):
    (depth := tmp_path / "private" / "my depth").mkdir()
    (depth / "2.depth.png").write_text("no")
    run(Path("photos").absolute(), photo, "-o", Path("out").absolute(), "--html", "--depth", depth)
    assert cards() == {"failed": [*(f"photos/{name}" for name in PHOTOS), "room.jpg"]}
    text = Path("out/index.html").read_text()
    assert "2.depth.png" in text and not re.search(f"private|my depth|{tmp_path.name}", text)


def test_the_index_filters_and_each_page_leads_back(run, visit):  # noqa: F811
    run("photos", "-o", "out", "--html")
    page = visit(Path("out/index.html").absolute())
    page.wait_for_function("[...document.images].every(image => image.naturalWidth)")
    assert max(path.stat().st_size for path in Path("out").glob("*.thumbnail.jpg")) < 40_000
    for words, shown in {"B/ upright": ["b/odd.jpg"], "nothing": [], "10": ["10.jpg"]}.items():
        page.fill("#filter", words)
        assert page.locator("h3:visible").all_text_contents() == shown
    page.click("section a:visible")
    assert page.url.endswith("/10.html")
    page.click("text=All photos")
    assert page.url.endswith("/index.html")


def test_no_advice_about_a_photo_names_a_python_argument():
    package = Path(sceneparse.__file__).parent
    for path in (path for folder in ("intake", "camera", "photo") for path in (package / folder).glob("*.py")):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = [node.value for node in nodes if isinstance(node, ast.Expr)]
        texts = (node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
        for text in (
            text for text in texts if isinstance(text, str) and re.search("[Gg]ive|[Pp]ass|without", text)
        ):
            assert "---" not in with_flags(with_flags(text))
            if "not both" not in text:  # the command line checks that itself
                assert not re.search(r"`\w+`|Settings|read_depth|_height|_lens|(?<!-)\bfov", with_flags(text)), (
                    path
                )


def test_advice_leaves_the_names_of_files_alone():
    assert with_flags("same_lens/camera_height.png: give camera_height.").endswith(".png: give --camera-height.")
    assert with_flags(name := "same_lens/camera_height.png") == name


def test_a_flag_is_named_once():
    assert with_flags("`fov` is in degrees") == with_flags("fov is in degrees") == "--fov is in degrees"
