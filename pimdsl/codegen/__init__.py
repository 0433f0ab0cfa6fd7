"""From bufferized `pim` IR to instructions. Each op is expanded once, over all its executions."""

from pimdsl.codegen.program import generate_program

__all__ = ["generate_program"]
