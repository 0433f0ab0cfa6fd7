"""Every op and attribute of the dialects, and helpers to read and write IR with xDSL alone."""

from io import StringIO

from xdsl.parser import Parser
from xdsl.printer import Printer

from docs.generate_reference import examples, in_function
from pimdsl.ir_files.reading import new_context
from pimdsl.universe import UNIVERSE

DIALECTS = {name: factory() for name, factory in UNIVERSE.all_dialects.items()}
OPS = {op.name: op for dialect in DIALECTS.values() for op in dialect.operations}
ATTRIBUTES = {each.name: each for dialect in DIALECTS.values() for each in dialect.attributes}


def parse(text):
    return Parser(new_context(), text).parse_module()


def printed(module, generic=False):
    text = StringIO()
    Printer(text, print_generic_format=generic).print_op(module)
    return text.getvalue()


def example_of(name):
    return in_function(examples(OPS[name])[0])
