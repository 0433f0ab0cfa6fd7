"""When each instruction runs: a general engine, and a faster one for the chips that allow it."""

from pimdsl.simulator.engines.base import MAX_ROUNDS, Engine, Progress
from pimdsl.simulator.engines.general import GeneralEngine
from pimdsl.simulator.engines.in_order import InOrderEngine
from pimdsl.target.chip import Chip
from pimdsl.target.listing import Listing

__all__ = ["MAX_ROUNDS", "Engine", "GeneralEngine", "InOrderEngine", "Progress", "engine_for"]


def engine_for(listing: Listing, chip: Chip) -> Engine:
    """The in-order engine is exact unless instructions overlap or messages share links."""
    is_general = chip.core_config.rob_size > 1 or chip.is_physical
    return (GeneralEngine if is_general else InOrderEngine)(listing, chip)
