// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p pim-coalesce-memory,pim-verify | filecheck %s

// The large buffer is used a part at a time, so it is the one that goes.
builtin.module attributes {pim.target = #pim.target<"rram144", local_memory = 32>} {
  func.func @evicted(%y: memref<8xf32, "host">) attributes {pim.outputs = [#pim.port<"y", [8]>]} {
    pim.core 0 {
      %large = memref.alloc() : memref<32xf32, "local">
      %small = memref.alloc() : memref<8xf32, "local">
      %part = memref.subview %large[8] [8] [1] : memref<32xf32, "local"> to memref<8xf32, strided<[1], offset: 8>, "local">
      pim.zero into %part : memref<8xf32, strided<[1], offset: 8>, "local">
      pim.vtanh %part into %small : memref<8xf32, strided<[1], offset: 8>, "local">, memref<8xf32, "local">
      pim.memcp_dh %small into %y : memref<8xf32, "local">, memref<8xf32, "host">
      pim.halt
    }
    func.return
  }
}
// CHECK-LABEL: @evicted
// CHECK: %[[AREA:.*]] = pim.spill_area : memref<32xf32, "host">
// CHECK: %[[PART:.*]] = memref.subview %[[AREA]][8] [8] [1]
// CHECK: pim.zero into %[[ZEROS:.*]] :
// CHECK-NEXT: pim.memcp_dh %[[ZEROS]] into %[[PART]]
// CHECK: pim.memcp_hd %[[PART]] into %[[BACK:.*]] [
// CHECK-NEXT: pim.vtanh %[[BACK]] into %small

// -----

// CHECK: reads a buffer that nothing writes
func.func @never_stored(%y: memref<8xf32, "host">) attributes {pim.outputs = [#pim.port<"y", [8]>]} {
  pim.core 0 {
    %area = pim.spill_area : memref<8xf32, "host">
    %a = memref.alloc() : memref<8xf32, "local">
    pim.memcp_hd %area into %a : memref<8xf32, "host">, memref<8xf32, "local">
    pim.memcp_dh %a into %y : memref<8xf32, "local">, memref<8xf32, "host">
    pim.halt
  }
  func.return
}

// -----

// The next lane's area would lie there.
// CHECK: 8 elements at 4 are out of the bounds of 8
func.func @beyond_its_area() {
  pim.core_batch %lane on [0, 1] {
    %c0 = arith.constant 0 : index
    %c4 = arith.constant 4 : index
    %c8 = arith.constant 8 : index
    %area = pim.spill_area : memref<8xf32, "host">
    %a = memref.alloc() : memref<8xf32, "local">
    pim.zero into %a : memref<8xf32, "local">
    pim.memcp_dh %a into %area [%c0, %c4, %c8] : memref<8xf32, "local">, memref<8xf32, "host">
    pim.halt
  }
  func.return
}
