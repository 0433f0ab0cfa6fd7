// RUN: pimdsl-opt %s -p lower-spatial-plans | filecheck %s

// Each of two groups holds the weights of one output channel, reads the whole pixel, and writes its
// own channel.
!in = tensor<1x2x1x1xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x2x1x1xf32, #spat.layout<nhwc_row_strip>>
func.func @conv(%x: !in) -> !out {
  %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x2x1x1xf32>
  %y = spat.conv2d_plan %x, %w {mapping = #spat.mapping<"output-channel-tiled", output_parts = 2>}
      : (!in, tensor<2x2x1x1xf32>) -> !out
  func.return %y : !out
}

// CHECK:               func.func @conv(%x: tensor<1x1x1x2xf32>) -> tensor<1x1x1x2xf32>
// CHECK-NEXT:            %weights = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x2x1xf32>
// CHECK-NEXT:            %0 = tensor.empty() : tensor<1x1x1x2xf32>
// CHECK-NEXT:            %1 = spat.graph_compute_batch %lane = 0 to 2 groups [0, 1] [%bank = %weights : tensor<2x2x1xf32>] (%in = %x : tensor<1x1x1x2xf32>) shared_outs(%out = %0 : tensor<1x1x1x2xf32>) {
// CHECK-NEXT:              %2 = tensor.extract_slice %in[0, 0, 0, 0] [1, 1, 1, 2] [1, 1, 1, 1] : tensor<1x1x1x2xf32> to tensor<2xf32>
// CHECK-NEXT:              %3 = tensor.extract_slice %bank[%lane, 0, 0] [1, 2, 1] [1, 1, 1] : tensor<2x2x1xf32> to tensor<2x1xf32>
// CHECK-NEXT:              %4 = spat.vmm %2, %3 : (tensor<2xf32>, tensor<2x1xf32>) -> tensor<1xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %4 into %out[0, 0, 0, %lane] [1, 1, 1, 1] [1, 1, 1, 1] : tensor<1xf32> into tensor<1x1x1x2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            func.return %1 : tensor<1x1x1x2xf32>
// CHECK-NEXT:          }
