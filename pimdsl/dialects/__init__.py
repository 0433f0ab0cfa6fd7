"""The `onnx`, `spat` and `pim` dialects: ops, attributes, syntax and verifiers."""
