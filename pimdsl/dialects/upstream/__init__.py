"""The ops and the syntax of MLIR's `linalg` that xDSL lacks.

Nothing here is registered with xDSL. Our parser falls back on it, and the rest of pimdsl knows a
linalg op by its name, so an xDSL that has one of these ops takes over without a clash.
"""
