"""A compiler from ONNX networks to crossbar processing-in-memory chips."""
