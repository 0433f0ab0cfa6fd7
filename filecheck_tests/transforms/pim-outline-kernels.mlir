// RUN: pimdsl-opt %s --split-input-file --allow-unregistered-dialect -p pim-outline-kernels | filecheck %s
// RUN: pimdsl-opt %s --split-input-file --allow-unregistered-dialect -p pim-outline-kernels,pim-outline-kernels | filecheck %s

// The log does not depend on the kernel, so it does not split it. The sort does.
!v = tensor<8xf32>
func.func @net(%x: !v) -> !v {
  %e = tensor.empty() : !v
  %w = arith.constant dense<2.0> : !v
  %a = linalg.mul ins(%x, %w : !v, !v) outs(%e : !v) -> !v
  "host.log"() : () -> ()
  %b = linalg.add ins(%a, %x : !v, !v) outs(%e : !v) -> !v
  %s = "host.sort"(%b) : (!v) -> !v
  %c = linalg.sub ins(%a, %w : !v, !v) outs(%e : !v) -> !v
  %d = linalg.max ins(%s, %c : !v, !v) outs(%e : !v) -> !v
  func.return %d : !v
}
// CHECK-LABEL: func.func @net({{.*}} attributes {pim.entry}
// CHECK-NEXT:   "host.log"()
// CHECK-NEXT:   %b, %c = func.call @net_kernel0(%x)
// CHECK-NEXT:   %s = "host.sort"(%b)
// CHECK-NEXT:   %d = func.call @net_kernel1(%s, %c)
// CHECK-NEXT:   func.return %d
// CHECK:      func.func private @net_kernel0(%x: tensor<8xf32>) {{.*}} attributes {pim.kernel}
// CHECK-NEXT:   tensor.empty
// CHECK-NEXT:   arith.constant
// CHECK-NEXT:   %a = linalg.mul
// CHECK-NEXT:   %b = linalg.add
// CHECK-NEXT:   %c = linalg.sub
// CHECK-NEXT:   func.return %b, %c
// CHECK:      func.func private @net_kernel1
// CHECK-NEXT:   tensor.empty
// CHECK-NEXT:   %d = linalg.max

// -----

// The host runs the loop, a view alone, and what is not float32.
!v = tensor<8xf32>
func.func @main(%x: tensor<2x4xf32>, %n: index, %k: tensor<8xi32>) -> (!v, tensor<8xi32>) {
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<2x4xf32> into !v
  %r = scf.for %i = %n to %n step %n iter_args(%v = %flat) -> (!v) {
    %a = spat.relu_plan %v : (!v) -> !v
    %b = linalg.add ins(%a, %flat : !v, !v) outs(%a : !v) -> !v
    scf.yield %b : !v
  }
  %sum = linalg.add ins(%k, %k : tensor<8xi32>, tensor<8xi32>) outs(%k : tensor<8xi32>) -> tensor<8xi32>
  func.return %r, %sum : !v, tensor<8xi32>
}
// CHECK-LABEL: func.func @main
// CHECK-NEXT:   %flat = tensor.collapse_shape
// CHECK-NEXT:   %r = scf.for
// CHECK-NEXT:     %b = func.call @main_kernel0(%v, %flat)
// CHECK-NEXT:     scf.yield %b
// CHECK-NEXT:   }
// CHECK-NEXT:   %sum = linalg.add
