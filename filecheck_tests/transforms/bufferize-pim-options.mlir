// RUN: pimdsl-opt %s -p bufferize-pim | filecheck %s --check-prefix=DEFAULT
// RUN: pimdsl-opt %s -p 'bufferize-pim{memcpy-op="memref.copy" memory-space="scratch"}' \
// RUN:   | filecheck %s --check-prefix=MEMREF
// RUN: pimdsl-opt %s -p 'bufferize-pim{memcpy-op="linalg.copy" memory-space=3}' \
// RUN:   | filecheck %s --check-prefix=LINALG
// RUN: pimdsl-opt %s --verify-diagnostics -p 'bufferize-pim{memcpy-op="memmove"}' \
// RUN:   | filecheck %s --check-prefix=NO-OP
// RUN: pimdsl-opt %s --verify-diagnostics -p 'bufferize-pim{memory-space="host"}' \
// RUN:   | filecheck %s --check-prefix=NO-SPACE

// DEFAULT:  memref.alloc() : memref<8xf32, "local">
// DEFAULT:  pim.memcp %e into %d
// MEMREF:   memref.alloc() : memref<8xf32, "scratch">
// MEMREF:   memref.copy{{.*}}%e,
// LINALG:   memref.alloc() : memref<8xf32, 3 : i64>
// LINALG:   linalg.copy ins(%e
// NO-OP:    unknown memcpy-op 'memmove'; use pim.memcp, memref.copy, linalg.copy
// NO-SPACE: a core cannot work in host memory
func.func @main() {
  pim.core 0 {
    %c1 = arith.constant 1 : index
    %e = tensor.empty() : tensor<8xf32>
    %a = pim.receive into %e [%c1] : tensor<8xf32>
    %d = tensor.empty() : tensor<16xf32>
    %b = pim.concat %a, %a into %d {axis = 0 : i64} : tensor<8xf32>, tensor<8xf32>, tensor<16xf32>
    pim.send %b to %c1 : tensor<16xf32>
    pim.halt
  }
  func.return
}
