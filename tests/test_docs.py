"""The examples in the README and the manual run, and print what they show."""

import doctest
import re
import shlex
import sys
from pathlib import Path

import pytest

from adjudge.cli import app, main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "example"}
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "console":
            for line, shown in re.findall(
                r"^\$ (?:uv run )?(adjudge .*)\n((?:[^$].*\n|\n)*)", code, re.M
            ):
                monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
                capsys.readouterr()
                with pytest.raises(SystemExit) as stop:
                    main()
                printed = capsys.readouterr()
                assert stop.value.code == 0, printed.err
                assert not shown or doctest.OutputChecker().check_output(
                    shown, printed.out, FLAGS
                ), printed.out
        elif ">>>" in code:
            example = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
            assert (
                not doctest.DocTestRunner(optionflags=FLAGS).run(example, clear_globs=False).failed
            )
            names = example.globs
        else:
            exec(compile(code, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http|#)([^)#\s]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_named_source_files_exist(page):
    text = page.read_text(encoding="utf-8")
    for path in re.findall(r"(?:`|python )([\w.-]+/[\w./-]*\.pyi?)\b", text):
        assert (ROOT / path).exists() or (ROOT / "src/adjudge" / path).exists(), path


@pytest.mark.parametrize("name", [command.name for command in app.registered_commands])
def test_each_command_prints_its_help(name, capsys):
    app([name, "--help"], prog_name="adjudge", standalone_mode=False)
    assert capsys.readouterr().out.startswith(f"Usage: adjudge {name}")
