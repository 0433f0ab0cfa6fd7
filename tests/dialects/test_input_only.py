"""The manual lists exactly the ops of `spat` and `pim` that no pass makes."""

import ast
import inspect
import pkgutil
import re
from functools import reduce
from importlib import import_module

import pimdsl
from pimdsl.dialects import pim, spatial
from pimdsl.dialects.spatial.elementwise import FUNCTION_OPS

PASSES_AND_THEIR_LIBRARIES = ("pimdsl.transforms", "pimdsl.building", "pimdsl.strategies")
TESTS_OF_TYPE = ("isinstance", "issubclass")


def _meaning(node, module):
    """What a dotted name stands for in a module, without `.create` or `.build`."""
    first, *others = re.sub(r"\.(create|build)$", "", ast.unparse(node)).split(".")
    return reduce(lambda owner, name: getattr(owner, name, None), others, vars(module).get(first))


def _used_to_build(tree):
    """What is called, chosen by a conditional expression, or handed to a call that is no test."""
    for node in ast.walk(tree):
        if isinstance(node, ast.IfExp):
            yield from (node.body, node.orelse)
        elif isinstance(node, ast.Call) and ast.unparse(node.func) not in TESTS_OF_TYPE:
            yield from (node.func, *node.args, *(keyword.value for keyword in node.keywords))


def made_by_passes():
    made = list(FUNCTION_OPS.values())  # the lowering of plans takes them from that table
    made += [getattr(op, "INSTRUCTION", None) for op in spatial.Spatial.operations]
    for found in pkgutil.walk_packages(pimdsl.__path__, "pimdsl."):
        if found.name.startswith(PASSES_AND_THEIR_LIBRARIES):
            module = import_module(found.name)
            nodes = _used_to_build(ast.parse(inspect.getsource(module)))
            made += [_meaning(x, module) for x in nodes if isinstance(x, ast.Name | ast.Attribute)]
    return {id(each) for each in made}


def test_the_list_of_input_only_ops_is_true(pytestconfig):
    page = (pytestconfig.rootpath / "docs/writing-ir.md").read_text()
    section = page.split("## Input-only ops")[1].split("\n## ")[0]
    first_cells = re.findall(r"^\| (`.*?) \|", section, re.MULTILINE)
    listed = set(re.findall(r"`(.*?)`", " ".join(first_cells)))
    known = {op.name: op for op in (*spatial.Spatial.operations, *pim.PIM.operations)}
    known["spat.blueprint view"] = spatial.Mode.VIEW
    made = made_by_passes()
    assert listed == {name for name, each in known.items() if id(each) not in made}
