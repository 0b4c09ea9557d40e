"""The code examples of the manual run and pass their assertions, and its links resolve."""

import re
import shlex
from typing import NamedTuple

import pytest
from support import ROOT

from gdrl_jax.cli import main

MANUAL_PATHS = sorted(ROOT.glob("docs/*.md"))
PAGE_TEXTS = {path: path.read_text("utf-8") for path in [ROOT / "README.md", *MANUAL_PATHS]}
# The examples of these pages train neural networks, which takes several seconds or more.
SLOW_PAGES = {
    "extending.md",
    "long-runs.md",
    "minimality.md",
    "one-table.md",
    "people.md",
    "tutorial.md",
    "usage.md",
}


class CodeBlock(NamedTuple):
    """A fenced block of Python code, or of `gdrl` commands with one on each line."""

    language: str
    source: str


def collect_examples():
    """Return a parameter for each example: a list of code blocks that share one namespace.

    The tutorial is a single example. On every other page, each code block is self-contained.
    """
    parameters = []
    for path in MANUAL_PATHS:
        matches = re.findall(r"```(python|sh)\n(.*?)```", PAGE_TEXTS[path], re.DOTALL)
        blocks = [CodeBlock(*match) for match in matches]
        examples = [blocks] if path.name == "tutorial.md" else [[block] for block in blocks]
        marks = [pytest.mark.slow] if path.name in SLOW_PAGES else []
        for index, example in enumerate(examples):
            parameters.append(pytest.param(example, id=f"{path.name}-{index}", marks=marks))
    return parameters


def list_anchors(text):
    """Return the anchor that GitHub generates for each heading of a Markdown page."""
    headings = re.findall(r"^#+ (.*)", text, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


EXAMPLES = collect_examples()


@pytest.mark.parametrize("blocks", EXAMPLES)
def test_example_passes_assertions(blocks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, source in blocks:
        if language == "python":
            exec(source, namespace)
        else:
            for command in source.splitlines():
                assert main(shlex.split(command)[1:]) == 0, command


@pytest.mark.parametrize(
    "blocks", [pytest.param(*example.values, id=example.id) for example in EXAMPLES]
)
def test_example_compiles_and_imports_resolve(blocks):
    """This covers the slow examples in the quick tier, so it drops their marks."""
    assert "assert " in blocks[-1].source
    for language, source in blocks:
        if language == "python":
            compile(source, "<example>", "exec")
            for statement in re.findall(r"^from gdrl_jax\b.*", source, re.MULTILINE):
                exec(statement, {})


@pytest.mark.parametrize("path", PAGE_TEXTS, ids=lambda path: path.name)
def test_links_resolve(path):
    for filename, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", PAGE_TEXTS[path]):
        target = (path.parent / filename).resolve() if filename else path
        assert target.exists(), filename
        if anchor:
            assert anchor in list_anchors(PAGE_TEXTS.get(target, "")), f"{filename}#{anchor}"
