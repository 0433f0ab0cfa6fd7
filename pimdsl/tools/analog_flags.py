"""The flags of an analog run. Its settings are chip fields, which `--set` takes."""

import argparse
from typing import Any


def add_analog_flags(add: Any) -> None:
    add("--analog", action="store_true", help="put the crossbars through the analog model")
    add("--seed", type=_seed, metavar="N", help="draws the analog errors (default: 0)")


def _seed(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"expected a whole number from 0 up, not {text!r:.40}")
    return int(text)
