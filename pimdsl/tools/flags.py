"""Parts of flags that need no compiler, which is slow to import."""

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any

from pimdsl.constants import parse_constant
from pimdsl.errors import PimError
from pimdsl.target.settings import parse_setting


def positive(text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text) or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def whole(text: str) -> int:
    if not re.fullmatch("[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"expected a whole number, not {text!r}")
    return int(text)


def argument_type(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """Makes the errors of `parse` errors of usage."""

    def convert(text: str) -> Any:
        try:
            return parse(text)
        except PimError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


class Gather(argparse.Action):
    """Gathers the (name, value) pairs of a repeated flag into a dictionary."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        assert isinstance(values, tuple)
        name, value = values
        gathered = getattr(namespace, self.dest) or {}
        if name in gathered:
            raise argparse.ArgumentError(self, f"{name!r} is given twice")
        setattr(namespace, self.dest, {**gathered, name: value})


def _named_values(dest: str, parse: Callable[[str], tuple[str, Any]]) -> dict[str, Any]:
    """The settings of a flag that gives one NAME=VALUE each time."""
    return {"dest": dest, "type": argument_type(parse), "action": Gather}


def add_set_flag(add: Any, which: str = "any field of the chip") -> None:
    add(
        "--set",
        **_named_values("chip_fields", parse_setting),
        metavar="KEY=VALUE",
        help=f"{which}, by its dotted key or a unique end of that; may be repeated",
    )


def add_constant_flag(add: Any, purpose: str) -> None:
    add(
        "--constant",
        **_named_values("constants", parse_constant),
        metavar="NAME=VALUE",
        help=f"{purpose} at a number, a list or an .npy file; repeat it for each",
    )


def add_seeds_flag(add: Any) -> None:
    add(
        "--seeds",
        type=positive,
        default=1,
        metavar="N",
        help="repeat with N seeds from --seed on, and give the mean and the standard deviation",
    )
