// RUN: pimdsl-opt %s -p lower-spatial-plans | filecheck %s

// Four groups hold one weight each. The partial sums of each output channel are added on a group
// that made one of them.
!in = tensor<1x2x1x1xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x2x1x1xf32, #spat.layout<nhwc_row_strip>>
func.func @conv(%x: !in) -> !out {
  %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x2x1x1xf32>
  %y = spat.conv2d_plan %x, %w {mapping = #spat.mapping<"tiled-2d", input_parts = 2, output_parts = 2>}
      : (!in, tensor<2x2x1x1xf32>) -> !out
  func.return %y : !out
}

// CHECK:               func.func @conv(%x: tensor<1x1x1x2xf32>) -> tensor<1x1x1x2xf32>
// CHECK-NEXT:            %weights = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<4x1x1xf32>
// CHECK-NEXT:            %0 = tensor.empty() : tensor<2x1x1x1x2xf32>
// CHECK-NEXT:            %1 = spat.graph_compute_batch %lane = 0 to 4 groups [0, 1, 2, 3] [%bank = %weights : tensor<4x1x1xf32>] (%in = %x : tensor<1x1x1x2xf32>) shared_outs(%out = %0 : tensor<2x1x1x1x2xf32>) {
// CHECK-NEXT:              %2 = affine.apply affine_map<(d0) -> ((d0 floordiv 2))> (%lane)
// CHECK-NEXT:              %3 = affine.apply affine_map<(d0) -> ((d0 mod 2))> (%lane)
// CHECK-NEXT:              %4 = tensor.extract_slice %in[0, 0, 0, %3] [1, 1, 1, 1] [1, 1, 1, 1] : tensor<1x1x1x2xf32> to tensor<1xf32>
// CHECK-NEXT:              %5 = affine.apply affine_map<(d0, d1) -> (((d0 * 2) + d1))> (%2, %3)
// CHECK-NEXT:              %6 = tensor.extract_slice %bank[%5, 0, 0] [1, 1, 1] [1, 1, 1] : tensor<4x1x1xf32> to tensor<1x1xf32>
// CHECK-NEXT:              %7 = spat.vmm %4, %6 : (tensor<1xf32>, tensor<1x1xf32>) -> tensor<1xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %7 into %out[%3, 0, 0, 0, %2] [1, 1, 1, 1, 1] [1, 1, 1, 1, 1] : tensor<1xf32> into tensor<2x1x1x1x2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            %8 = tensor.empty() : tensor<1x1x1x2xf32>
// CHECK-NEXT:            %9 = spat.graph_compute_batch %lane_1 = 0 to 2 groups [0, 2] (%in_1 = %1 : tensor<2x1x1x1x2xf32>) shared_outs(%out_1 = %8 : tensor<1x1x1x2xf32>) {
// CHECK-NEXT:              %10 = tensor.extract_slice %in_1[0, 0, 0, 0, %lane_1] [1, 1, 1, 1, 1] [1, 1, 1, 1, 1] : tensor<2x1x1x1x2xf32> to tensor<1xf32>
// CHECK-NEXT:              %11 = tensor.extract_slice %in_1[1, 0, 0, 0, %lane_1] [1, 1, 1, 1, 1] [1, 1, 1, 1, 1] : tensor<2x1x1x1x2xf32> to tensor<1xf32>
// CHECK-NEXT:              %12 = spat.vadd %10, %11 : tensor<1xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %12 into %out_1[0, 0, 0, %lane_1] [1, 1, 1, 1] [1, 1, 1, 1] : tensor<1xf32> into tensor<1x1x1x2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            func.return %9 : tensor<1x1x1x2xf32>
// CHECK-NEXT:          }
