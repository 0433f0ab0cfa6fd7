"""Writes docs/reference from the docstrings of the ops, the attributes and the passes."""

import re
import warnings
from collections.abc import Iterator
from contextlib import chdir
from inspect import cleandoc
from pathlib import Path
from tempfile import TemporaryDirectory

from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser
from xdsl.passes import ModulePass

from pimdsl.analysis.verification import verify_module
from pimdsl.errors import PimNote
from pimdsl.ir_files.reading import new_context, parse_ir
from pimdsl.ir_files.writing import ir_text
from pimdsl.universe import UNIVERSE

FOLDER = Path(__file__).parent / "reference"
PAGES = [*UNIVERSE.all_dialects, "passes"]

_NOTICE = "<!-- Made from docstrings by `make reference`; edit those, not this page. -->"
_MOST_OUTPUT_LINES = 30
_MOST_OUTPUT_CHARACTERS = 2500


def docstring(documented: type) -> str:
    if not documented.__doc__:
        raise ValueError(f"{documented.__name__} has no docstring")
    return cleandoc(documented.__doc__)


def examples(documented: type) -> list[str]:
    return re.findall(r"```mlir\n(.*?)\n```", docstring(documented), re.DOTALL)


def in_function(example: str) -> str:
    """An op's example as a function, whose arguments are the values that it does not define."""
    parser = Parser(new_context(), example)
    while parser.parse_optional_operation():
        pass
    free = parser.forward_ssa_references
    arguments = ", ".join(f"%{name}: {values[0].type}" for name, values in free.items())
    symbols = "".join(re.findall(r"^shard\.grid .*\n", example))
    body = example.removeprefix(symbols)
    return f"{symbols}func.func @example({arguments}) {{\n{body}\nfunc.return\n}}"


def run_example(each: type[ModulePass], example: str) -> ModuleOp:
    module = parse_ir(example, each.name)
    verify_module(module)
    with TemporaryDirectory() as scratch, chdir(scratch), warnings.catch_warnings():
        warnings.simplefilter("ignore", PimNote)
        each().apply(new_context(), module)
    verify_module(module)
    return module


def _index(names: list[str], classes: list[type]) -> str:
    rows = ["| Name | Summary |", "|---|---|"]
    for name, each in zip(names, classes, strict=True):
        summary = " ".join(docstring(each).split("\n\n")[0].split()).replace("|", "\\|")
        rows.append(f"| [`{name}`](#{re.sub('[.#]', '', name).lower()}) | {summary} |")
    return "\n".join(rows)


def _dialect_page(name: str) -> Iterator[str]:
    dialect = UNIVERSE.all_dialects[name]()
    yield f"# The `{name}` dialect"
    yield "In an example, a value that is not defined has the type shown, or else is an index."
    for title, prefix, classes in (
        ("Operations", "", list(dialect.operations)),
        ("Attributes", "#", list(dialect.attributes)),
    ):
        if classes:
            names = [prefix + each.name for each in classes]
            yield from (f"## {title}", _index(names, [*classes]))
            for heading, each in zip(names, classes, strict=True):
                yield from (f"### `{heading}`", docstring(each))


def _passes_page() -> Iterator[str]:
    passes = [factory() for factory in UNIVERSE.all_passes.values()]
    yield "# Passes"
    yield "Run one with `pimdsl-opt FILE -p NAME`, or `-p 'NAME{option=value}'`."
    yield _index([each.name for each in passes], [*passes])
    for each in passes:
        yield from (f"## `{each.name}`", docstring(each))
        for example in examples(each)[-1:]:
            output = ir_text(run_example(each, example)).strip()
            is_short = output.count("\n") < _MOST_OUTPUT_LINES
            changed = output != ir_text(parse_ir(example)).strip()
            if changed and is_short and len(output) <= _MOST_OUTPUT_CHARACTERS:
                yield f"becomes\n\n```mlir\n{output}\n```"


def page(name: str) -> str:
    parts = _passes_page() if name == "passes" else _dialect_page(name)
    return "\n\n".join([_NOTICE, *parts]) + "\n"


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for page_name in PAGES:
        (FOLDER / f"{page_name}.md").write_text(page(page_name), encoding="utf-8")
