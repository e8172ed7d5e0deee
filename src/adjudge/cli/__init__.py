"""Arguments in, library call, text out.

A command imports the library inside its body, so that `--help` loads nothing heavy.
"""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from adjudge import __version__
from adjudge.cli import (
    apply,
    certify,
    curve,
    demo,
    evaluate,
    explain,
    issues,
    label,
    next_items,
    prevalence,
    review,
    route,
    sources,
    zeroshot,
)
from adjudge.cli.options import refusal
from adjudge.errors import InputError

app = typer.Typer(
    help="Combine the votes of unreliable sources, such as LLM judges, crowd workers or rules, "
    "with a few known answers (the gold). The results come with error bounds.\n\n"
    "To see an example, run 'adjudge demo judges'.",
    epilog="Run 'adjudge COMMAND --help' for a command's options. The exit code is 2 for bad "
    "input, and 3 if a condition such as --fail-above is not met.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"adjudge {__version__}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


app.command("demo")(demo.command)
app.command("evaluate")(evaluate.command)
app.command("label")(label.command)
app.command("apply")(apply.command)
app.command("review")(review.command)
app.command("next")(next_items.command)
app.command("certify")(certify.command)
app.command("prevalence")(prevalence.command)
app.command("issues")(issues.command)
app.command("sources")(sources.command)
# An id may start with a minus sign.
app.command("explain", context_settings={"ignore_unknown_options": True})(explain.command)
app.command("route")(route.command)
app.command("curve")(curve.command)
app.command("zeroshot")(zeroshot.command)


def _flags_of(name: str) -> set[str]:
    commands = getattr(typer.main.get_command(app), "commands", {})
    return {flag for parameter in commands[name].params for flag in parameter.opts}


def main() -> None:
    # Imports make many objects and little garbage: searching them takes a tenth of a short run.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal lacks
    try:
        try:
            app(prog_name="adjudge")
        finally:
            if sys.stdout is not None:
                sys.stdout.flush()  # here, where a failure can still be reported
    except InputError as error:
        print(f"Error: {refusal(error, sys.argv[1:], _flags_of(sys.argv[1]))}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print("Error: out of memory. Give the votes as a folder of Parquet files.", file=sys.stderr)
        sys.exit(1)
    except OSError as error:
        # Python would try once more, on its way out, to write what standard output refused.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if not isinstance(error, BrokenPipeError):  # a reader such as `head` has seen enough
            print(f"Error: reading or printing failed: {error}.", file=sys.stderr)
        sys.exit(1)
