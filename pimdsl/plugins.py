"""What other packages add through entry points."""

from importlib.metadata import entry_points
from typing import TypeVar

from pimdsl.errors import PimError, first_line

_T = TypeVar("_T")


def plugin_names(group: str) -> list[str]:
    return sorted(entry_points(group=group).names)


def load_plugin(group: str, name: str, kind: type[_T]) -> _T:
    """The object that an entry point names, which must be an instance of `kind`."""
    first, *others = entry_points(group=group).select(name=name)
    what = f"the plug-in {name!r} in {group} ({first.value})"
    for other in others:
        if other.value != first.value:
            raise PimError(f"{what} has the same name as {other.value}; uninstall one of them")
    try:
        plugin = first.load()
    except Exception as error:
        raise PimError(
            f"{what} fails to load: {first_line(error)}; repair or uninstall its package"
        ) from error
    if not isinstance(plugin, kind):
        raise PimError(f"{what} must name a {kind.__name__}, not a {type(plugin).__name__}")
    return plugin
