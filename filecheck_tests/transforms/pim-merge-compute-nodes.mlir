// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p pim-merge-compute-nodes | filecheck %s

// Two layers of two groups each: two classes of cores. The second reads the halves that the first
// made, so there is an exchange for each, and it stores its results as they are finished.
func.func @pipeline(%x: tensor<4x64xf32>) -> tensor<4x64xf32> {
  %e = tensor.empty() : tensor<4x64xf32>
  %a = spat.graph_compute_batch %lane = 0 to 4 groups [0, 1, 0, 1] (%in = %x : tensor<4x64xf32>) shared_outs(%out = %e : tensor<4x64xf32>) attributes {layer = "first"} {
    %row = tensor.extract_slice %in[%lane, 0] [1, 64] [1, 1] : tensor<4x64xf32> to tensor<64xf32>
    %r = spat.relu %row : tensor<64xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %r into %out[%lane, 0] [1, 64] [1, 1] : tensor<64xf32> into tensor<4x64xf32>
    }
  }
  %b = spat.graph_compute_batch %lane = 0 to 4 groups [2, 2, 3, 3] (%in = %a : tensor<4x64xf32>) shared_outs(%out = %e : tensor<4x64xf32>) attributes {layer = "second"} {
    %row = tensor.extract_slice %in[%lane, 0] [1, 64] [1, 1] : tensor<4x64xf32> to tensor<64xf32>
    %r = spat.tanh %row : tensor<64xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %r into %out[%lane, 0] [1, 64] [1, 1] : tensor<64xf32> into tensor<4x64xf32>
    }
  }
  func.return %b : tensor<4x64xf32>
}
// CHECK-LABEL: @pipeline
// CHECK-NOT: graph_compute
// CHECK: spat.scheduled_compute_batch %lane = 0 to 2 cores [0, 1] (%host = %x
// CHECK: scf.for {{.*}} iter_args(
// CHECK: scf.index_switch {{.*}}layers = ["first", "first", "first"]
// CHECK: spat.relu
// CHECK: spat.deferred_source
// CHECK: spat.scheduled_compute_batch %{{.*}} = 0 to 2 cores [2, 3] shared_outs(
// CHECK: spat.deferred_communication {{.*}}producer = "first", table = {{.*}} : tensor<4x7xi32>
// CHECK: spat.tanh
// CHECK: spat.parallel_insert_slice

// -----

// Within a group, a reader uses its producer's slot: no exchange and no copy. The unused lane goes.
func.func @one_core(%x: tensor<2x8xf32>) -> tensor<8xf32> {
  %e = tensor.empty() : tensor<2x8xf32>
  %a = spat.graph_compute_batch %lane = 0 to 2 groups [0, 1] (%in = %x : tensor<2x8xf32>) shared_outs(%out = %e : tensor<2x8xf32>) {
    %row = tensor.extract_slice %in[%lane, 0] [1, 8] [1, 1] : tensor<2x8xf32> to tensor<8xf32>
    %r = spat.relu %row : tensor<8xf32>
    spat.in_parallel {
      spat.parallel_insert_slice %r into %out[%lane, 0] [1, 8] [1, 1] : tensor<8xf32> into tensor<2x8xf32>
    }
  }
  %top = tensor.extract_slice %a[0, 0] [1, 8] [1, 1] : tensor<2x8xf32> to tensor<8xf32>
  %b = spat.graph_compute groups [0] (%in = %top : tensor<8xf32>) -> tensor<8xf32> {
    %r = spat.tanh %in : tensor<8xf32>
    spat.yield %r : tensor<8xf32>
  }
  func.return %b : tensor<8xf32>
}
// CHECK-LABEL: @one_core
// CHECK: spat.scheduled_compute_batch %lane = 0 to 1 cores [0]
// CHECK: case 3 {
// CHECK-NEXT: spat.parallel_insert_slice
// CHECK-NOT: case 4
// CHECK-NOT: scheduled_compute
// CHECK: func.return

// -----

// A blueprint joins the parts of a result that several classes of cores write.
func.func @spread_result(%x: tensor<8xf32>) -> tensor<16xf32> {
  %a = spat.graph_compute (%in = %x : tensor<8xf32>) -> tensor<8xf32> {
    %r = spat.relu %in : tensor<8xf32>
    spat.yield %r : tensor<8xf32>
  }
  %b = spat.graph_compute (%in = %x : tensor<8xf32>) -> tensor<8xf32> {
    %r = spat.tanh %in : tensor<8xf32>
    spat.yield %r : tensor<8xf32>
  }
  %y = tensor.concat dim(0) %a, %b : (tensor<8xf32>, tensor<8xf32>) -> tensor<16xf32>
  func.return %y : tensor<16xf32>
}
// CHECK-LABEL: @spread_result
// CHECK-COUNT-2: spat.scheduled_compute_batch
// CHECK: spat.blueprint fragment_assembly {{.*}} disjoint complete operand [0, 1] source [0, 0] offsets [0, 8] sizes [8, 8]

// -----

builtin.module attributes {pim.target = #pim.target<"rram144", local_memory = 64>} {
  func.func @no_room(%x: tensor<48xf32>) -> tensor<48xf32> {
    %y = spat.graph_compute (%in = %x : tensor<48xf32>) -> tensor<48xf32> attributes {layer = "big"} {
      %r = spat.relu %in : tensor<48xf32>
      spat.yield %r : tensor<48xf32>
    }
    func.return %y : tensor<48xf32>
  }
}
// CHECK: layer 'big': spat.graph_compute: the network does not fit: one task of this layer needs 97 bytes of local memory, and a core has 64

// -----

builtin.module attributes {pim.target = #pim.target<"rram144", crossbar_count = 1>} {
  func.func @crowded_group(%x: tensor<4xf32>) -> tensor<2x4xf32> {
    %w = pim.constant #pim.values<[0.5]> : tensor<2x4x4xf32>
    %e = tensor.empty() : tensor<2x4xf32>
    %y = spat.graph_compute_batch %lane = 0 to 2 groups [0, 0] [%bank = %w : tensor<2x4x4xf32>] (%in = %x : tensor<4xf32>) shared_outs(%out = %e : tensor<2x4xf32>) {
      %m = tensor.extract_slice %bank[%lane, 0, 0] [1, 4, 4] [1, 1, 1] : tensor<2x4x4xf32> to tensor<4x4xf32>
      %r = spat.vmm %in, %m : (tensor<4xf32>, tensor<4x4xf32>) -> tensor<4xf32>
      spat.in_parallel {
        spat.parallel_insert_slice %r into %out[%lane, 0] [1, 4] [1, 1] : tensor<4xf32> into tensor<2x4xf32>
      }
    }
    func.return %y : tensor<2x4xf32>
  }
}
// CHECK: a group needs 2 crossbars, and a core has 1
