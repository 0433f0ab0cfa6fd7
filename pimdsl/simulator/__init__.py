"""The values and the timing of a program. Nothing here knows the IR."""
