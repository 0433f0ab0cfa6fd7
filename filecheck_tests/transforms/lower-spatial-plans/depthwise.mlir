// RUN: pimdsl-opt %s -p lower-spatial-plans | filecheck %s

// No crossbar is used. The tile starts as the bias, and each tap is one product and one sum over a
// pack of two positions, for which the weights and the bias are repeated.
!in = tensor<1x2x1x3xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x2x1x2xf32, #spat.layout<nhwc_row_strip>>
func.func @conv(%x: !in) -> !out {
  %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<2x1x1x2xf32>
  %b = pim.constant #pim.values<[10.0, 20.0]> : tensor<2xf32>
  %y = spat.conv2d_plan %x, %w, %b group 2 {mapping = #spat.mapping<"depthwise", tile = 2, pack = 2>}
      : (!in, tensor<2x1x1x2xf32>, tensor<2xf32>) -> !out
  func.return %y : !out
}

// CHECK:               func.func @conv(%x: tensor<1x1x3x2xf32>) -> tensor<1x1x2x2xf32>
// CHECK-NEXT:            %taps = pim.constant #pim.values<[1.0, 3.0, 1.0, 3.0, 2.0, 4.0, 2.0, 4.0]> : tensor<1x8xf32>
// CHECK-NEXT:            %bias = pim.constant #pim.values<[10.0, 20.0, 10.0, 20.0]> : tensor<1x4xf32>
// CHECK-NEXT:            %0 = tensor.empty() : tensor<1x1x2x2xf32>
// CHECK-NEXT:            %1 = spat.graph_compute_batch %lane = 0 to 1 groups [0] (%in = %x : tensor<1x1x3x2xf32>, %in_1 = %taps : tensor<1x8xf32>, %in_2 = %bias : tensor<1x4xf32>) shared_outs(%out = %0 : tensor<1x1x2x2xf32>) {
// CHECK-NEXT:              %c1 = arith.constant 1 : index
// CHECK-NEXT:              %c2 = arith.constant 2 : index
// CHECK-NEXT:              %c0 = arith.constant 0 : index
// CHECK-NEXT:              %2 = tensor.extract_slice %in[0, 0, 0, 0] [1, 1, 3, 2] [1, 1, 1, 1] : tensor<1x1x3x2xf32> to tensor<3x2xf32>
// CHECK-NEXT{LITERAL}:     %3 = tensor.collapse_shape %2 [[0 : i64, 1 : i64]] : tensor<3x2xf32> into tensor<6xf32>
// CHECK-NEXT:              %4 = tensor.extract_slice %in_1[0, 0] [1, 8] [1, 1] : tensor<1x8xf32> to tensor<8xf32>
// CHECK-NEXT:              %5 = tensor.extract_slice %in_2[0, 0] [1, 4] [1, 1] : tensor<1x4xf32> to tensor<4xf32>
// CHECK-NEXT:              %6 = scf.for %7 = %c0 to %c2 step %c1 iter_args(%8 = %5) -> (tensor<4xf32>) {
// CHECK-NEXT:                %9 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%7)
// CHECK-NEXT:                %10 = tensor.extract_slice %4[%9] [4] [1] : tensor<8xf32> to tensor<4xf32>
// CHECK-NEXT:                %11 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%7)
// CHECK-NEXT:                %12 = tensor.extract_slice %3[%11] [4] [1] : tensor<6xf32> to tensor<4xf32>
// CHECK-NEXT:                %13 = spat.vmul %12, %10 : tensor<4xf32>
// CHECK-NEXT:                %14 = spat.vadd %8, %13 : tensor<4xf32>
// CHECK-NEXT:                %15 = tensor.insert_slice %14 into %8[0] [4] [1] : tensor<4xf32> into tensor<4xf32>
// CHECK-NEXT:                scf.yield %15 : tensor<4xf32>
// CHECK-NEXT:              }
// CHECK-NEXT{LITERAL}:     %16 = tensor.expand_shape %6 [[0 : i64, 1 : i64]] output_shape [2, 2] : tensor<4xf32> into tensor<2x2xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %16 into %out[0, 0, 0, 0] [1, 1, 2, 2] [1, 1, 1, 1] : tensor<2x2xf32> into tensor<1x1x2x2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            func.return %1 : tensor<1x1x2x2xf32>
// CHECK-NEXT:          }
