"""What the commands that can write both a table and a picture share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from adjudge.cli import options as flags
from adjudge.errors import InputError

Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw a .png, .svg or .pdf file.")]


def check_outputs(
    out: Path | None, plot: Path | None, inputs: list[Any], kind: str, overwrite: bool
) -> list[Path]:
    """The files to write, checked before any work is done."""
    from adjudge.io import check_destination, check_table_destination

    wanted = flags.distinct_outputs(out, plot)
    if out:
        check_table_destination(out, inputs, kind=kind, overwrite=overwrite)
    if plot:
        if plot.suffix.lower() not in (".png", ".svg", ".pdf"):
            raise InputError(f"--plot is {str(plot)!r}. End it in .png, .svg or .pdf.")
        check_destination(plot, inputs, kind=f"plot of {kind}", overwrite=overwrite)
    return wanted
