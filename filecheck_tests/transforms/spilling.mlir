// RUN: pimdsl-opt %s --split-input-file --verify-diagnostics -p pim-merge-compute-nodes,spatial-realize-communication,convert-spatial-to-pim,bufferize-pim,pim-coalesce-memory,pim-verify | filecheck %s

// The second layer adds each row to its mirror image, so five rows wait. The core has room for four.
builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1, local_memory = 64>} {
  func.func @reversed(%x: tensor<8x16xf32>) -> tensor<8x16xf32> {
    %e = tensor.empty() : tensor<8x16xf32>
    %a = spat.graph_compute_batch %lane = 0 to 8 groups [0 x 8] (%in = %x : tensor<8x16xf32>) shared_outs(%out = %e : tensor<8x16xf32>) attributes {layer = "first"} {
      %row = tensor.extract_slice %in[%lane, 0] [1, 16] [1, 1] : tensor<8x16xf32> to tensor<16xf32>
      %r = spat.relu %row : tensor<16xf32>
      spat.in_parallel {
        spat.parallel_insert_slice %r into %out[%lane, 0] [1, 16] [1, 1] : tensor<16xf32> into tensor<8x16xf32>
      }
    }
    %y = spat.graph_compute_batch %lane = 0 to 8 groups [0 x 8] (%in = %a : tensor<8x16xf32>) shared_outs(%out = %e : tensor<8x16xf32>) attributes {layer = "second"} {
      %back = affine.apply affine_map<(d0) -> (7 - d0)> (%lane)
      %row = tensor.extract_slice %in[%lane, 0] [1, 16] [1, 1] : tensor<8x16xf32> to tensor<16xf32>
      %other = tensor.extract_slice %in[%back, 0] [1, 16] [1, 1] : tensor<8x16xf32> to tensor<16xf32>
      %r = spat.vadd %row, %other : tensor<16xf32>
      spat.in_parallel {
        spat.parallel_insert_slice %r into %out[%lane, 0] [1, 16] [1, 1] : tensor<16xf32> into tensor<8x16xf32>
      }
    }
    func.return %y : tensor<8x16xf32>
  }
}
// CHECK-LABEL: @reversed
// CHECK: %[[AREA:.*]] = pim.spill_area {layer = "first"} : memref<80xf32, "host">
// CHECK: pim.vrelu
// CHECK-NEXT: pim.memcp_dh %{{.*}} into %[[AREA]] [
// CHECK-COUNT-2: pim.memcp_hd %[[AREA]] into
// CHECK: pim.vvadd
