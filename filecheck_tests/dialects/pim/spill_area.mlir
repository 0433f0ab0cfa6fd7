// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics | filecheck %s

// CHECK: %area = pim.spill_area {layer = "skip"} : memref<8xi24, "host">
func.func @main() {
  pim.core_batch %lane on [0, 1] {
    %area = pim.spill_area {layer = "skip"} : memref<8xi24, "host">
    pim.halt
  }
  func.return
}

// -----

// CHECK: pim.spill_area: must be in host memory
func.func @main() {
  pim.core 0 {
    %area = pim.spill_area : memref<8xf32, "local">
    pim.halt
  }
  func.return
}

// -----

// CHECK: pim.spill_area: needs a static shape, and no layout
func.func @main() {
  pim.core 0 {
    %area = pim.spill_area : memref<?xf32, "host">
    pim.halt
  }
  func.return
}

// -----

// Two cores could reach this one.
// CHECK: pim.spill_area: must stand at the top level of a core or a scheduled compute
func.func @main() {
  %area = pim.spill_area : memref<8xf32, "host">
  func.return
}
