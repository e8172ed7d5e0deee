"""The pages of the manual that MkDocs makes from the README, the changelog and the commands."""

import inspect
import logging
from collections import Counter
from pathlib import Path
from types import ModuleType

import typer
from mkdocs.structure.files import File

import adjudge
from adjudge.cli import app

ROOT = Path(__file__).parents[1]
SHARED_BY = 4  # an option of this many commands is described once,
OWN = ("VOTES", "--gold", "--out", "--by")  # unless it is one of these
log = logging.getLogger("mkdocs.hooks")


def on_files(files, config):
    pages = {
        "index.md": (ROOT / "README.md").read_text("utf-8").replace("](docs/", "]("),
        "CHANGELOG.md": (ROOT / "CHANGELOG.md").read_text("utf-8"),
        "reference/commands.md": "\n\n".join(commands()),
    }
    for name, text in pages.items():
        files.append(File.generated(config, name, content=text))


def on_post_build(config):
    """A warning fails a strict build."""
    site = Path(config.site_dir, "reference")
    reference = "".join(page.read_text("utf-8") for page in site.glob("*.html"))
    for name, member in public(adjudge):
        if f'id="{name}"' not in reference:
            log.warning("%s is public, but not in docs/reference/.", name)
        elif not member.__doc__:
            log.warning("%s has no docstring.", name)


def public(package):
    for name in package.__all__:
        member = getattr(package, name)
        if isinstance(member, ModuleType):
            yield from public(member)
        else:
            yield f"{package.__name__}.{name}", member


def commands():
    found = typer.main.get_command(app).commands
    rows = {name: [row(param) for param in command.params] for name, command in found.items()}
    uses = Counter(one for some in rows.values() for one in some)
    shared = [
        one for one, count in uses.items() if count >= SHARED_BY and one[0].split()[0] not in OWN
    ]
    yield "# Commands"
    yield (
        "`adjudge COMMAND --help` prints the same text. The exit code is 2 for bad input, and 3 if "
        "a [gate](../glossary.md#gate) fails."
    )
    for name, command in found.items():
        yield f"## adjudge {name}"
        text, _, example = inspect.cleandoc(command.help).partition("\b\nExample:\n")
        yield text + (example and f"```sh\n{example.strip()}\n```")
        yield table(one for one in rows[name] if one not in shared)
        if also := [f"`{one[0].split()[0]}`" for one in rows[name] if one in shared]:
            yield f"It also takes these [shared options](#shared-options): {', '.join(also)}."
    yield "## Shared options"
    yield table(shared)


def row(param):
    if param.param_type_name == "argument":
        return param.metavar or param.name.upper(), param.help or ""
    value = "" if param.is_flag else f" {param.metavar or 'NUMBER'}"
    default = param.default
    plain = param.is_flag or default in (None, "", (), [])
    text = (param.help or "") + ("" if plain else f" Default: `{default}`.")
    return ", ".join([*param.opts, *param.secondary_opts]) + value, text


def table(rows):
    return "| argument or option | meaning |\n|---|---|\n" + "".join(
        f"| `{a}` | {b} |\n" for a, b in rows
    )
