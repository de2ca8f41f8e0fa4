"""Every public name is typed, documented and in the reference, and each command takes its options from its verb."""

import ast
import inspect
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import docstring_parser
import pytest

import earmark
from earmark.cli import COMMANDS
from earmark.detection.live import Listener
from earmark.postprocessing.stream import Stream
from tests.test_tutorials import DOCS

EXPORTED = {name: getattr(earmark, name) for name in earmark.__all__}
CLASSES = [*filter(inspect.isclass, EXPORTED.values()), Listener, Stream]
FUNCTIONS = [function for function in EXPORTED.values() if inspect.isfunction(function)] + [
    getattr(kind, name)
    for kind in CLASSES
    for name in vars(kind)
    if not name.startswith("_") and inspect.isroutine(getattr(kind, name))
]
VERBS = sorted(Path(earmark.__file__).with_name("api").glob("*.py"))


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__qualname__)
def test_a_function_documents_its_parameters_its_result_and_an_example(function):
    signature, text = inspect.signature(function), inspect.getdoc(function)
    parsed = docstring_parser.parse(text, docstring_parser.Style.NUMPYDOC)
    described = {name.strip("* ") for each in parsed.params if each.description for name in each.arg_name.split(",")}
    assert described == signature.parameters.keys() - {"self"}
    assert (parsed.returns is None) == (signature.return_annotation in (None, "None"))
    assert ">>>" in text
    assert "+SKIP" not in text


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__qualname__)
def test_a_signature_names_its_types(function):
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    assert not re.search(r"\bAny\b", ast.unparse(definition.args) + " " + ast.unparse(definition.returns))


def test_the_reference_has_every_public_name():
    pages = "".join(page.read_text("utf-8") for page in (DOCS / "reference").glob("*.md"))
    assert set(re.findall(r"^::: earmark\.(\w+)$", pages, re.MULTILINE)) == EXPORTED.keys()


@pytest.mark.parametrize("module", VERBS, ids=lambda path: path.stem)
def test_a_verb_only_calls(module):
    nodes = list(ast.walk(ast.parse(module.read_text("utf-8"))))
    assert not [node for node in nodes if isinstance(node, ast.For | ast.While | ast.comprehension | ast.Raise)]
    assert {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)} <= EXPORTED.keys()


def test_help_has_the_verbs_words_and_defaults_as_the_command_line_spells_them(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    lines = cli("tune", "--help").out
    assert re.search(r"--group-by STR +The column of --groups that holds the group\. \[default: group\]", lines)
    assert re.search(r"--plot PATH +A picture", lines)
    assert re.search(r"--json +Print one JSON object", lines)


def test_no_commands_help_waits_for_numpy():
    commands = f"[main([name, '--help']) for name in {list(COMMANDS)}]"
    code = f"import sys; from earmark.cli import main; {commands}; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, check=False).returncode == 0
