// RUN: pimdsl-opt %s -p lower-spatial-plans | filecheck %s

// Two neighbouring positions share a patch of 2 rows x 3 pixels, and one call. The 6x2 matrix has a
// column for each position, with zeros for the pixels outside its window.
!in = tensor<1x1x2x5xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x1x1x4xf32, #spat.layout<nhwc_row_strip>>
func.func @conv(%x: !in) -> !out {
  %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<1x1x2x2xf32>
  %y = spat.conv2d_plan %x, %w {mapping = #spat.mapping<"streamed-packed", tile = 4, pack = 2>}
      : (!in, tensor<1x1x2x2xf32>) -> !out
  func.return %y : !out
}

// CHECK:               func.func @conv(%x: tensor<1x2x5x1xf32>) -> tensor<1x1x4x1xf32>
// CHECK-NEXT:            %weights = pim.constant #pim.values<[1.0, 0.0, 2.0, 1.0, 0.0, 2.0, 3.0, 0.0, 4.0, 3.0, 0.0, 4.0]> : tensor<1x6x2xf32>
// CHECK-NEXT:            %0 = tensor.empty() : tensor<1x1x4x1xf32>
// CHECK-NEXT:            %1 = spat.graph_compute_batch %lane = 0 to 1 groups [0] [%bank = %weights : tensor<1x6x2xf32>] (%in = %x : tensor<1x2x5x1xf32>) shared_outs(%out = %0 : tensor<1x1x4x1xf32>) {
// CHECK-NEXT:              %c1 = arith.constant 1 : index
// CHECK-NEXT:              %c2 = arith.constant 2 : index
// CHECK-NEXT:              %c0 = arith.constant 0 : index
// CHECK-NEXT:              %2 = tensor.extract_slice %in[0, 0, 0, 0] [1, 1, 5, 1] [1, 1, 1, 1] : tensor<1x2x5x1xf32> to tensor<5x1xf32>
// CHECK-NEXT{LITERAL}:     %3 = tensor.collapse_shape %2 [[0 : i64, 1 : i64]] : tensor<5x1xf32> into tensor<5xf32>
// CHECK-NEXT:              %4 = tensor.extract_slice %in[0, 1, 0, 0] [1, 1, 5, 1] [1, 1, 1, 1] : tensor<1x2x5x1xf32> to tensor<5x1xf32>
// CHECK-NEXT{LITERAL}:     %5 = tensor.collapse_shape %4 [[0 : i64, 1 : i64]] : tensor<5x1xf32> into tensor<5xf32>
// CHECK-NEXT:              %6 = tensor.empty() : tensor<4xf32>
// CHECK-NEXT:              %7 = scf.for %8 = %c0 to %c2 step %c1 iter_args(%9 = %6) -> (tensor<4xf32>) {
// CHECK-NEXT:                %10 = tensor.empty() : tensor<6xf32>
// CHECK-NEXT:                %11 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%8)
// CHECK-NEXT:                %12 = tensor.extract_slice %3[%11] [3] [1] : tensor<5xf32> to tensor<3xf32>
// CHECK-NEXT:                %13 = tensor.insert_slice %12 into %10[0] [3] [1] : tensor<3xf32> into tensor<6xf32>
// CHECK-NEXT:                %14 = tensor.extract_slice %5[%11] [3] [1] : tensor<5xf32> to tensor<3xf32>
// CHECK-NEXT:                %15 = tensor.insert_slice %14 into %13[3] [3] [1] : tensor<3xf32> into tensor<6xf32>
// CHECK-NEXT:                %16 = tensor.extract_slice %bank[0, 0, 0] [1, 6, 2] [1, 1, 1] : tensor<1x6x2xf32> to tensor<6x2xf32>
// CHECK-NEXT:                %17 = spat.vmm %15, %16 : (tensor<6xf32>, tensor<6x2xf32>) -> tensor<2xf32>
// CHECK-NEXT:                %18 = tensor.insert_slice %17 into %9[%11] [2] [1] : tensor<2xf32> into tensor<4xf32>
// CHECK-NEXT:                scf.yield %18 : tensor<4xf32>
// CHECK-NEXT:              }
// CHECK-NEXT{LITERAL}:     %19 = tensor.expand_shape %7 [[0 : i64, 1 : i64]] output_shape [4, 1] : tensor<4xf32> into tensor<4x1xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %19 into %out[0, 0, 0, 0] [1, 1, 4, 1] [1, 1, 1, 1] : tensor<4x1xf32> into tensor<1x1x4x1xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            func.return %1 : tensor<1x1x4x1xf32>
// CHECK-NEXT:          }
