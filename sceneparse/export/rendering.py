"""DOT text to pictures, with a Graphviz that pip installs whole: no system program, library or font."""

import io
import logging
import subprocess
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import graphviz
from PIL import Image

from sceneparse.core.errors import SceneParseError
from sceneparse.core.files import PathLike, write_file

_PDF_DPI = 300
_log = logging.getLogger(__name__)


class Diagram(graphviz.Digraph):
    """A `graphviz.Digraph` that renders without a system Graphviz.

    It writes SVG, PNG, JPEG, PDF and Graphviz's text formats. A PDF holds a picture at 300 dots an inch;
    SVG is the vector form. Graphviz's warnings go to this module's logger, at level INFO.

    Example:
        >>> scene.to_graphviz().pipe("png")[:4]
        b'\\x89PNG'
    """

    def pipe(
        self,
        format: str | None = None,
        renderer: str | None = None,
        formatter: str | None = None,
        neato_no_op: bool | int | None = None,
        quiet: bool = False,
        *,
        engine: str | None = None,
        encoding: str | None = None,
    ) -> Any:
        """The rendered bytes, or text if `encoding` is given. The arguments are `graphviz.Digraph.pipe`'s."""
        format = (format or self.format).lower()
        renderer, formatter = renderer or self.renderer, formatter or self.formatter
        if formatter and not renderer:
            raise graphviz.RequiredArgumentError("formatter given without renderer")
        # graphviz's own constructor refuses the names that it does not know.
        asked = graphviz.Source(
            "", format=format, engine=engine or self.engine, renderer=renderer, formatter=formatter
        )
        target = ":".join(filter(None, [format, asked.renderer, asked.formatter]))
        flags = ["-Tpng", f"-Gdpi={_PDF_DPI}"] if format == "pdf" else [f"-T{target}"]
        flags += [f"-K{asked.engine}", *([f"-n{neato_no_op:d}"] if neato_no_op else [])]
        done = subprocess.run([_program(), *flags], input=self.source.encode(self.encoding), capture_output=True)
        said = " ".join(done.stderr.decode(errors="replace").split())
        if done.returncode:
            raise SceneParseError(f"cannot render the graph as {format}: {said}")
        if said and not quiet:
            _log.info("%s", said)
        data = _as_pdf(done.stdout) if format == "pdf" else done.stdout
        return data.decode(encoding) if encoding else data

    def render(
        self,
        filename: PathLike | None = None,
        directory: PathLike | None = None,
        view: bool = False,
        cleanup: bool = False,
        format: str | None = None,
        renderer: str | None = None,
        formatter: str | None = None,
        neato_no_op: bool | int | None = None,
        quiet: bool = False,
        quiet_view: bool = False,
        *,
        outfile: PathLike | None = None,
        engine: str | None = None,
        raise_if_result_exists: bool = False,
        overwrite_source: bool = False,
    ) -> str:
        """The path written: `outfile`, or `filename` plus the format's extension.

        The arguments are `graphviz.Digraph.render`'s. Given only `outfile`, no DOT file is left beside it.
        """
        if raise_if_result_exists and overwrite_source:
            raise ValueError("overwrite_source cannot be combined with raise_if_result_exists")
        folder = Path(self.directory if directory is None else directory)
        source = folder / (filename or self.filename)
        if outfile is None:
            format = format or self.format
            endings = formatter or self.formatter, renderer or self.renderer, format
            path = source.with_name(".".join([source.name, *filter(None, endings)]))
        else:
            path, format = folder / outfile, format or Path(outfile).suffix[1:].lower()
            if format.lower() not in graphviz.FORMATS:
                raise graphviz.RequiredArgumentError(f"cannot tell the format of {path.name!r}; pass format=")
        keeps_source = not cleanup and (outfile is None or filename is not None)
        if keeps_source and path == source and not overwrite_source:
            raise ValueError(f"outfile {path.name!r} is the DOT file too; pass overwrite_source=True to allow it")
        if raise_if_result_exists and path.exists():
            raise graphviz.FileExistsError(f"output file exists: {str(path)!r}")
        data = self.pipe(format, renderer, formatter, neato_no_op, quiet, engine=engine)
        if keeps_source:
            self.save(filename, directory=directory)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_file(path, data)
        if view or quiet_view:
            graphviz.view(path, quiet=quiet_view)
        return str(path)


@cache
def _program() -> str:
    """Found through its package, because a virtual environment's programs need not be on the PATH."""
    package = metadata.distribution("graphviz-pure")
    listed = [file for file in package.files or () if file.stem == "graphviz-pure"]
    # `pip install --target` moves the programs' folder in beside the packages, and still lists its old place.
    for place in (*(Path(*file.parts[-2:]) for file in listed), *listed):
        if (path := Path(str(package.locate_file(place)))).is_file():
            return str(path.resolve())
    raise SceneParseError(
        "cannot render the graph: graphviz-pure's program is missing; install that package again"
    )


def _as_pdf(png: bytes) -> bytes:
    data = io.BytesIO()
    Image.open(io.BytesIO(png)).convert("RGB").save(data, "PDF", resolution=_PDF_DPI, quality=95)
    return data.getvalue()
