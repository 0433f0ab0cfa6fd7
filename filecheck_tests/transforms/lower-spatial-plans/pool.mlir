// RUN: pimdsl-opt %s --split-input-file -p lower-spatial-plans | filecheck %s

// The two rows are combined whole. Under a stride, each position then combines its own pixels.
!in = tensor<1x2x2x4xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x2x1x2xf32, #spat.layout<nhwc_row_strip>>
func.func @strided_max(%x: !in) -> !out {
  %y = spat.pool_plan max %x kernel [2, 2] strides [2, 2] {mapping = #spat.mapping<"pool", tile = 2>} : (!in) -> !out
  func.return %y : !out
}

// CHECK:               func.func @strided_max(%x: tensor<1x2x4x2xf32>) -> tensor<1x1x2x2xf32>
// CHECK-NEXT:            %0 = tensor.empty() : tensor<1x1x2x2xf32>
// CHECK-NEXT:            %1 = spat.graph_compute_batch %lane = 0 to 1 groups [0] (%in = %x : tensor<1x2x4x2xf32>) shared_outs(%out = %0 : tensor<1x1x2x2xf32>) {
// CHECK-NEXT:              %c1 = arith.constant 1 : index
// CHECK-NEXT:              %c2 = arith.constant 2 : index
// CHECK-NEXT:              %c0 = arith.constant 0 : index
// CHECK-NEXT:              %2 = tensor.extract_slice %in[0, 0, 0, 0] [1, 1, 4, 2] [1, 1, 1, 1] : tensor<1x2x4x2xf32> to tensor<4x2xf32>
// CHECK-NEXT{LITERAL}:     %3 = tensor.collapse_shape %2 [[0 : i64, 1 : i64]] : tensor<4x2xf32> into tensor<8xf32>
// CHECK-NEXT:              %4 = tensor.extract_slice %in[0, 1, 0, 0] [1, 1, 4, 2] [1, 1, 1, 1] : tensor<1x2x4x2xf32> to tensor<4x2xf32>
// CHECK-NEXT{LITERAL}:     %5 = tensor.collapse_shape %4 [[0 : i64, 1 : i64]] : tensor<4x2xf32> into tensor<8xf32>
// CHECK-NEXT:              %6 = spat.vmax %3, %5 : tensor<8xf32>
// CHECK-NEXT:              %7 = tensor.empty() : tensor<4xf32>
// CHECK-NEXT:              %8 = scf.for %9 = %c0 to %c2 step %c1 iter_args(%10 = %7) -> (tensor<4xf32>) {
// CHECK-NEXT:                %11 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%9)
// CHECK-NEXT:                %12 = tensor.extract_slice %6[%11] [2] [1] : tensor<8xf32> to tensor<2xf32>
// CHECK-NEXT:                %13 = affine.apply affine_map<(d0) -> (((d0 * 4) + 2))> (%9)
// CHECK-NEXT:                %14 = tensor.extract_slice %6[%13] [2] [1] : tensor<8xf32> to tensor<2xf32>
// CHECK-NEXT:                %15 = spat.vmax %12, %14 : tensor<2xf32>
// CHECK-NEXT:                %16 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%9)
// CHECK-NEXT:                %17 = tensor.insert_slice %15 into %10[%16] [2] [1] : tensor<2xf32> into tensor<4xf32>
// CHECK-NEXT:                scf.yield %17 : tensor<4xf32>
// CHECK-NEXT:              }
// CHECK-NEXT{LITERAL}:     %18 = tensor.expand_shape %8 [[0 : i64, 1 : i64]] output_shape [2, 2] : tensor<4xf32> into tensor<2x2xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %18 into %out[0, 0, 0, 0] [1, 1, 2, 2] [1, 1, 1, 1] : tensor<2x2xf32> into tensor<1x1x2x2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            func.return %1 : tensor<1x1x2x2xf32>
// CHECK-NEXT:          }

// -----

// With a stride of 1, one addition of the strip to itself, shifted, serves all positions. A mean is
// that sum, scaled. Its padding is zero.
!in = tensor<1x1x1x3xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x1x1x3xf32, #spat.layout<nhwc_row_strip>>
func.func @sliding_mean(%x: !in) -> !out {
  %y = spat.pool_plan mean %x kernel [1, 2] pads [0, 1, 0, 0] {mapping = #spat.mapping<"pool", tile = 3>} : (!in) -> !out
  func.return %y : !out
}

// CHECK:               func.func @sliding_mean(%x: tensor<1x1x3x1xf32>) -> tensor<1x1x3x1xf32>
// CHECK-NEXT:            %0 = arith.constant 0.000000e+00 : f32
// CHECK-NEXT:            %1 = tensor.pad %x low[0, 0, 1, 0] high[0, 0, 0, 0] {
// CHECK-NEXT:            ^bb0(%2: index, %3: index, %4: index, %5: index):
// CHECK-NEXT:              tensor.yield %0 : f32
// CHECK-NEXT:            } : tensor<1x1x3x1xf32> to tensor<1x1x4x1xf32>
// CHECK-NEXT:            %6 = pim.constant #pim.values<[0.5]> : tensor<3xf32>
// CHECK-NEXT:            %7 = tensor.empty() : tensor<1x1x3x1xf32>
// CHECK-NEXT:            %8 = spat.graph_compute_batch %lane = 0 to 1 groups [0] (%in = %1 : tensor<1x1x4x1xf32>, %in_1 = %6 : tensor<3xf32>) shared_outs(%out = %7 : tensor<1x1x3x1xf32>) {
// CHECK-NEXT:              %9 = tensor.extract_slice %in[0, 0, 0, 0] [1, 1, 4, 1] [1, 1, 1, 1] : tensor<1x1x4x1xf32> to tensor<4x1xf32>
// CHECK-NEXT{LITERAL}:     %10 = tensor.collapse_shape %9 [[0 : i64, 1 : i64]] : tensor<4x1xf32> into tensor<4xf32>
// CHECK-NEXT:              %11 = tensor.extract_slice %10[0] [3] [1] : tensor<4xf32> to tensor<3xf32>
// CHECK-NEXT:              %12 = tensor.extract_slice %10[1] [3] [1] : tensor<4xf32> to tensor<3xf32>
// CHECK-NEXT:              %13 = spat.vadd %11, %12 : tensor<3xf32>
// CHECK-NEXT:              %14 = spat.vmul %13, %in_1 : tensor<3xf32>
// CHECK-NEXT{LITERAL}:     %15 = tensor.expand_shape %14 [[0 : i64, 1 : i64]] output_shape [3, 1] : tensor<3xf32> into tensor<3x1xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %15 into %out[0, 0, 0, 0] [1, 1, 3, 1] [1, 1, 1, 1] : tensor<3x1xf32> into tensor<1x1x3x1xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            func.return %8 : tensor<1x1x3x1xf32>
// CHECK-NEXT:          }
