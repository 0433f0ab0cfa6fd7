// RUN: pimdsl-opt %s -p 'pim-set-target{rewrite-crossbars=true},lower-spatial-plans' | filecheck %s --check-prefix=GRAPH
// RUN: pimdsl-opt %s -p 'pim-set-target{rewrite-crossbars=true},lower-spatial-plans,spatial-fuse-computes,pim-merge-compute-nodes' | filecheck %s

// Three groups on a core with two crossbars. The first is resident, and the others take turns.
builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1, crossbar_count = 2>} {
  func.func @main(%x: tensor<1x100xf32>) -> tensor<1x384xf32> {
    %w = pim.constant #pim.values<[0.5]> : tensor<100x384xf32>
    %y = spat.gemm_plan %x, %w {layer = "fc", mapping = #spat.mapping<"streamed-patch", output_parts = 3, phase = 1, resident = 1>}
        : (tensor<1x100xf32>, tensor<100x384xf32>) -> tensor<1x384xf32>
    func.return %y : tensor<1x384xf32>
  }
}
// GRAPH: spat.graph_compute_batch %lane = 0 to 3 groups [0, 1, 2] phases [0, 1, 1] [%bank =

// CHECK: first_phase = 1 : i64, last_phase = 2 : i64
// CHECK-SAME: written_crossbars = 2
// CHECK: spat.scheduled_compute_batch
// CHECK: spat.vmm
// CHECK: spat.group_vmm
// CHECK: spat.define_group %{{.*}}, %c100, %c128
// CHECK: scf.for {{.*}} = %c0 to %c3
// CHECK: spat.write_rows {{.*}}, %c32 : tensor<4096xf32>
// CHECK: spat.write_rows {{.*}}, %c96, %c4 : tensor<512xf32>
// CHECK: spat.define_group %{{.*}}, %c0, %c0
