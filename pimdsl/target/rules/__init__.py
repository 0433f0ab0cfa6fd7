"""The two sets of cost rules. `Costs` holds all that they share, and asks them for the rest."""

from pimdsl.target.chip import Chip
from pimdsl.target.rules.physical import PhysicalRules
from pimdsl.target.rules.pimsim import PimsimRules
from pimdsl.target.rules.protocol import Rules


def rules_of(chip: Chip) -> Rules:
    return PhysicalRules(chip) if chip.is_physical else PimsimRules(chip)
