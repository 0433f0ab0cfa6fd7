// RUN: pimdsl-opt %s -p lower-spatial-plans | filecheck %s

// One lane takes the whole image, and builds a patch of 6 elements for each pair of positions. So
// four outputs take two calls.
!in = tensor<1x1x3x3xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x1x2x2xf32, #spat.layout<nhwc_row_strip>>
func.func @conv(%x: !in) -> !out {
  %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<1x1x2x2xf32>
  %y = spat.conv2d_plan %x, %w {mapping = #spat.mapping<"packed-im2col", tile = 2, pack = 2>}
      : (!in, tensor<1x1x2x2xf32>) -> !out
  func.return %y : !out
}

// CHECK:               func.func @conv(%x: tensor<1x3x3x1xf32>) -> tensor<1x2x2x1xf32>
// CHECK-NEXT:            %weights = pim.constant #pim.values<[1.0, 0.0, 2.0, 1.0, 0.0, 2.0, 3.0, 0.0, 4.0, 3.0, 0.0, 4.0]> : tensor<1x6x2xf32>
// CHECK-NEXT:            %0 = tensor.empty() : tensor<1x2x2x1xf32>
// CHECK-NEXT:            %1 = spat.graph_compute_batch %lane = 0 to 1 groups [0] [%bank = %weights : tensor<1x6x2xf32>] (%in = %x : tensor<1x3x3x1xf32>) shared_outs(%out = %0 : tensor<1x2x2x1xf32>) {
// CHECK-NEXT:              %c1 = arith.constant 1 : index
// CHECK-NEXT:              %c2 = arith.constant 2 : index
// CHECK-NEXT:              %c0 = arith.constant 0 : index
// CHECK-NEXT:              %2 = tensor.extract_slice %in[0, 0, 0, 0] [1, 3, 3, 1] [1, 1, 1, 1] : tensor<1x3x3x1xf32> to tensor<3x3x1xf32>
// CHECK-NEXT{LITERAL}:     %3 = tensor.collapse_shape %2 [[0 : i64, 1 : i64, 2 : i64]] : tensor<3x3x1xf32> into tensor<9xf32>
// CHECK-NEXT:              %4 = tensor.empty() : tensor<12xf32>
// CHECK-NEXT:              %5 = scf.for %6 = %c0 to %c2 step %c1 iter_args(%7 = %4) -> (tensor<12xf32>) {
// CHECK-NEXT:                %8 = affine.apply affine_map<(d0) -> ((d0 * 3))> (%6)
// CHECK-NEXT:                %9 = tensor.extract_slice %3[%8] [3] [1] : tensor<9xf32> to tensor<3xf32>
// CHECK-NEXT:                %10 = affine.apply affine_map<(d0) -> ((d0 * 6))> (%6)
// CHECK-NEXT:                %11 = tensor.insert_slice %9 into %7[%10] [3] [1] : tensor<3xf32> into tensor<12xf32>
// CHECK-NEXT:                %12 = affine.apply affine_map<(d0) -> (((d0 * 3) + 3))> (%6)
// CHECK-NEXT:                %13 = tensor.extract_slice %3[%12] [3] [1] : tensor<9xf32> to tensor<3xf32>
// CHECK-NEXT:                %14 = affine.apply affine_map<(d0) -> (((d0 * 6) + 3))> (%6)
// CHECK-NEXT:                %15 = tensor.insert_slice %13 into %11[%14] [3] [1] : tensor<3xf32> into tensor<12xf32>
// CHECK-NEXT:                scf.yield %15 : tensor<12xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:              %16 = tensor.extract_slice %bank[0, 0, 0] [1, 6, 2] [1, 1, 1] : tensor<1x6x2xf32> to tensor<6x2xf32>
// CHECK-NEXT:              %17 = tensor.empty() : tensor<4xf32>
// CHECK-NEXT:              %18 = scf.for %19 = %c0 to %c2 step %c1 iter_args(%20 = %17) -> (tensor<4xf32>) {
// CHECK-NEXT:                %21 = affine.apply affine_map<(d0) -> ((d0 * 6))> (%19)
// CHECK-NEXT:                %22 = tensor.extract_slice %5[%21] [6] [1] : tensor<12xf32> to tensor<6xf32>
// CHECK-NEXT:                %23 = spat.vmm %22, %16 : (tensor<6xf32>, tensor<6x2xf32>) -> tensor<2xf32>
// CHECK-NEXT:                %24 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%19)
// CHECK-NEXT:                %25 = tensor.insert_slice %23 into %20[%24] [2] [1] : tensor<2xf32> into tensor<4xf32>
// CHECK-NEXT:                scf.yield %25 : tensor<4xf32>
// CHECK-NEXT:              }
// CHECK-NEXT{LITERAL}:     %26 = tensor.expand_shape %18 [[0 : i64, 1 : i64, 2 : i64]] output_shape [2, 2, 1] : tensor<4xf32> into tensor<2x2x1xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %26 into %out[0, 0, 0, 0] [1, 2, 2, 1] [1, 1, 1, 1] : tensor<2x2x1xf32> into tensor<1x2x2x1xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            func.return %1 : tensor<1x2x2x1xf32>
// CHECK-NEXT:          }
