"""Every change that a pattern makes goes through its rewriter.

The IR comes from the FileCheck tests, so a new pattern needs one of those and nothing here.
"""

import inspect
import pkgutil
import sys
from contextlib import suppress
from importlib import import_module

import pytest
from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, UnitAttr
from xdsl.passes import PassPipeline
from xdsl.pattern_rewriter import GreedyRewritePatternApplier, RewritePattern
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import HasCanonicalizationPatternsTrait
from xdsl.utils.exceptions import DiagnosticException, ParseError

import pimdsl
from pimdsl.building import rewriting
from pimdsl.ir_files.reading import new_context, parse_ir
from tests.transforms.filecheck_cases import PASSES, cases
from tests.transforms.listening import Watcher

pytestmark = pytest.mark.filterwarnings("ignore::pimdsl.PimNote")


def patterns_of_the_package():
    modules = [import_module(x.name) for x in pkgutil.walk_packages(pimdsl.__path__, "pimdsl.")]
    classes = {
        each for module in modules for _, each in inspect.getmembers(module, inspect.isclass)
    }
    return {
        each
        for each in classes
        if each.__module__.startswith("pimdsl.")
        and issubclass(each, RewritePattern)
        and not issubclass(each, GreedyRewritePatternApplier)
        and not inspect.isabstract(each)
    }


def canonicalize(module, watcher):
    traits = [
        x for op in module.walk() for x in op.get_traits_of_type(HasCanonicalizationPatternsTrait)
    ]
    ours = [x for x in dict.fromkeys(traits) if type(x).__module__.startswith("pimdsl.")]
    watcher.apply_patterns(module, [p for x in ours for p in x.get_canonicalization_patterns()])


def test_every_pattern_fires_and_keeps_no_secret(monkeypatch):
    patterns, watcher, context = patterns_of_the_package(), Watcher(), new_context()
    original = rewriting.apply_patterns
    for module in list(sys.modules.values()):
        if vars(module).get("apply_patterns") is original:
            monkeypatch.setattr(module, "apply_patterns", watcher.apply_patterns)
    for text, pipeline in cases():
        with suppress(pimdsl.PimError, DiagnosticException, ParseError):  # some are meant to fail
            module = parse_ir(text, context=context)
            if "canonicalize" in pipeline:
                canonicalize(module, watcher)
            else:
                PassPipeline.parse_spec(PASSES, pipeline).apply(context, module)
    assert watcher.secrets == []
    refusers = {each for each in watcher.refused if each.__name__.startswith("Refuse")}
    idle = sorted(each.__name__ for each in patterns - watcher.fired - refusers)
    assert not idle, f"no FileCheck test makes these fire: {', '.join(idle)}"


def _move(op):
    (first := op.parent.first_op).detach()
    Rewriter.insert_op(first, InsertPoint.before(op))


SECRETS = {
    "inserted arith.constant": lambda op: op.parent.insert_op_before(op.prev_op.clone(), op),
    "removed arith.constant": lambda op: Rewriter.erase_op(op.prev_op),
    "changed the operands of arith.addi": lambda op: op.operands.__setitem__(0, op.prev_op.result),
    "changed the properties of arith.addi": lambda op: op.properties.update(x=UnitAttr()),
    "changed the results of arith.addi": lambda op: Rewriter.replace_value_with_new_type(
        op.result, IndexType()
    ),
    "reordered ops": _move,
}


@pytest.mark.parametrize("announces_another_change", [False, True])
@pytest.mark.parametrize("secret", SECRETS)
def test_a_secret_is_found_out(secret, announces_another_change):
    class Sly(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            if isinstance(op, arith.AddiOp):
                SECRETS[secret](op)
                if announces_another_change:
                    rewriter.insert(arith.ConstantOp.from_int_and_width(3, 32))

    text = """func.func @main() {
      %a = arith.constant 1 : i32
      %b = arith.constant 2 : i32
      %c = arith.addi %a, %a : i32
      func.return
    }"""
    watcher = Watcher()
    watcher.apply_patterns(parse_ir(text), [Sly()], repeat=False)
    assert watcher.secrets == [f"Sly {secret}"]
