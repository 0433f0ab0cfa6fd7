// RUN: pimdsl-opt %s -p lower-spatial-plans | filecheck %s

// One lane takes the whole image. It builds all four patches, and only then multiplies them.
!in = tensor<1x1x3x3xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x1x2x2xf32, #spat.layout<nhwc_row_strip>>
func.func @conv(%x: !in) -> !out {
  %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<1x1x2x2xf32>
  %y = spat.conv2d_plan %x, %w {mapping = #spat.mapping<"im2col", tile = 2>}
      : (!in, tensor<1x1x2x2xf32>) -> !out
  func.return %y : !out
}

// CHECK:               func.func @conv(%x: tensor<1x3x3x1xf32>) -> tensor<1x2x2x1xf32>
// CHECK-NEXT:            %weights = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<1x4x1xf32>
// CHECK-NEXT:            %0 = tensor.empty() : tensor<1x2x2x1xf32>
// CHECK-NEXT:            %1 = spat.graph_compute_batch %lane = 0 to 1 groups [0] [%bank = %weights : tensor<1x4x1xf32>] (%in = %x : tensor<1x3x3x1xf32>) shared_outs(%out = %0 : tensor<1x2x2x1xf32>) {
// CHECK-NEXT:              %c1 = arith.constant 1 : index
// CHECK-NEXT:              %c4 = arith.constant 4 : index
// CHECK-NEXT:              %c0 = arith.constant 0 : index
// CHECK-NEXT:              %2 = tensor.extract_slice %in[0, 0, 0, 0] [1, 3, 3, 1] [1, 1, 1, 1] : tensor<1x3x3x1xf32> to tensor<3x3x1xf32>
// CHECK-NEXT{LITERAL}:     %3 = tensor.collapse_shape %2 [[0 : i64, 1 : i64, 2 : i64]] : tensor<3x3x1xf32> into tensor<9xf32>
// CHECK-NEXT:              %4 = tensor.empty() : tensor<16xf32>
// CHECK-NEXT:              %5 = scf.for %6 = %c0 to %c4 step %c1 iter_args(%7 = %4) -> (tensor<16xf32>) {
// CHECK-NEXT:                %8 = affine.apply affine_map<(d0) -> ((d0 floordiv 2))> (%6)
// CHECK-NEXT:                %9 = affine.apply affine_map<(d0) -> ((d0 mod 2))> (%6)
// CHECK-NEXT:                %10 = affine.apply affine_map<(d0, d1) -> (((d0 * 3) + d1))> (%8, %9)
// CHECK-NEXT:                %11 = tensor.extract_slice %3[%10] [2] [1] : tensor<9xf32> to tensor<2xf32>
// CHECK-NEXT:                %12 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%6)
// CHECK-NEXT:                %13 = tensor.insert_slice %11 into %7[%12] [2] [1] : tensor<2xf32> into tensor<16xf32>
// CHECK-NEXT:                %14 = affine.apply affine_map<(d0, d1) -> ((((d0 * 3) + d1) + 3))> (%8, %9)
// CHECK-NEXT:                %15 = tensor.extract_slice %3[%14] [2] [1] : tensor<9xf32> to tensor<2xf32>
// CHECK-NEXT:                %16 = affine.apply affine_map<(d0) -> (((d0 * 4) + 2))> (%6)
// CHECK-NEXT:                %17 = tensor.insert_slice %15 into %13[%16] [2] [1] : tensor<2xf32> into tensor<16xf32>
// CHECK-NEXT:                scf.yield %17 : tensor<16xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:              %18 = tensor.extract_slice %bank[0, 0, 0] [1, 4, 1] [1, 1, 1] : tensor<1x4x1xf32> to tensor<4x1xf32>
// CHECK-NEXT:              %19 = tensor.empty() : tensor<4xf32>
// CHECK-NEXT:              %20 = scf.for %21 = %c0 to %c4 step %c1 iter_args(%22 = %19) -> (tensor<4xf32>) {
// CHECK-NEXT:                %23 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%21)
// CHECK-NEXT:                %24 = tensor.extract_slice %5[%23] [4] [1] : tensor<16xf32> to tensor<4xf32>
// CHECK-NEXT:                %25 = spat.vmm %24, %18 : (tensor<4xf32>, tensor<4x1xf32>) -> tensor<1xf32>
// CHECK-NEXT:                %26 = tensor.insert_slice %25 into %22[%21] [1] [1] : tensor<1xf32> into tensor<4xf32>
// CHECK-NEXT:                scf.yield %26 : tensor<4xf32>
// CHECK-NEXT:              }
// CHECK-NEXT{LITERAL}:     %27 = tensor.expand_shape %20 [[0 : i64, 1 : i64, 2 : i64]] output_shape [2, 2, 1] : tensor<4xf32> into tensor<2x2x1xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %27 into %out[0, 0, 0, 0] [1, 2, 2, 1] [1, 1, 1, 1] : tensor<2x2x1xf32> into tensor<1x2x2x1xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            func.return %1 : tensor<1x2x2x1xf32>
// CHECK-NEXT:          }
