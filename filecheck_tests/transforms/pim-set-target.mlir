// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics \
// RUN:   -p 'pim-set-target{crossbar-size=32x16 cores=auto objective=throughput}' | filecheck %s

// CHECK: pim.target = #pim.target<"rram144", crossbar_size = [32, 16]>
// CHECK-SAME: pim.options = {objective = "throughput", auto_cores = true}
func.func @main() {
  func.return
}

// -----

// What is not given stays.
// CHECK: pim.target = #pim.target<"mesh64", {{.*}}crossbar_count = 8
// CHECK-SAME: pim.options = {objective = "throughput", conv_lowering = "im2col", auto_cores = true}
builtin.module attributes {
  pim.target = #pim.target<"mesh64", crossbar_count = 8>, pim.options = {conv_lowering = "im2col"}
} {
  func.func @main() {
    func.return
  }
}

// -----

// CHECK: this IR is mapped onto its chip already, so crossbar_size, objective cannot change
builtin.module attributes {pim.target = #pim.target<"rram144">} {
  func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
    %r = spat.graph_compute (%v = %x : tensor<8xf32>) -> tensor<8xf32> {
      %y = spat.relu %v : tensor<8xf32>
      spat.yield %y : tensor<8xf32>
    }
    func.return %r : tensor<8xf32>
  }
}
