"""The chip: its description, costs, instruction set and program files."""
