"""Reading and writing .mlir files, with the weights that lie beside them."""
