"""No pass: the name under which plug-ins written for version 0.1 import `pimdsl.strategies`."""

from pimdsl.strategies import Candidates, Context, Geometry, Layer, Strategy

__all__ = ["Candidates", "Context", "Geometry", "Layer", "Strategy"]
