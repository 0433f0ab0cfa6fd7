"""The dialects that IR may use."""

from xdsl.context import Context
from xdsl.universe import Universe


def new_context() -> Context:
    """A context with the dialects of xDSL and of every package that extends it."""
    context = Context()
    for name, factory in Universe.get_multiverse().all_dialects.items():
        context.register_dialect(name, factory)
    return context
