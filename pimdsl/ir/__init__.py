"""What all dialects build on: shapes, syntax, diagnostics, and the evaluation of indices."""
