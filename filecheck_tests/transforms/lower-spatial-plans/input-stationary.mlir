// RUN: pimdsl-opt %s --split-input-file -p lower-spatial-plans | filecheck %s

// The first batch has a lane for each input row, and multiplies each pixel once by all four taps.
// The second adds those products into the output row, in a loop for each row of the kernel. Its
// tables give each pixel's first output, where its products are, and how many lie in the tile.
!in = tensor<1x1x2x4xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x1x1x3xf32, #spat.layout<nhwc_row_strip>>
func.func @conv(%x: !in) -> !out {
  %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<1x1x2x2xf32>
  %y = spat.conv2d_plan %x, %w {mapping = #spat.mapping<"input-stationary", tile = 3>}
      : (!in, tensor<1x1x2x2xf32>) -> !out
  func.return %y : !out
}

// CHECK:               func.func @conv(%x: tensor<1x2x4x1xf32>) -> tensor<1x1x3x1xf32>
// CHECK-NEXT:            %weights = pim.constant #pim.values<[2.0, 1.0, 4.0, 3.0]> : tensor<1x1x4xf32>
// CHECK-NEXT:            %0 = tensor.empty() : tensor<2x1x1x1x16xf32>
// CHECK-NEXT:            %1 = spat.graph_compute_batch %lane = 0 to 2 groups [0, 0] [%bank = %weights : tensor<1x1x4xf32>] (%in = %x : tensor<1x2x4x1xf32>) shared_outs(%out = %0 : tensor<2x1x1x1x16xf32>) {
// CHECK-NEXT:              %c1 = arith.constant 1 : index
// CHECK-NEXT:              %c4 = arith.constant 4 : index
// CHECK-NEXT:              %c0 = arith.constant 0 : index
// CHECK-NEXT:              %2 = tensor.extract_slice %in[0, %lane, 0, 0] [1, 1, 4, 1] [1, 1, 1, 1] : tensor<1x2x4x1xf32> to tensor<4x1xf32>
// CHECK-NEXT{LITERAL}:     %3 = tensor.collapse_shape %2 [[0 : i64, 1 : i64]] : tensor<4x1xf32> into tensor<4xf32>
// CHECK-NEXT:              %4 = tensor.empty() : tensor<16xf32>
// CHECK-NEXT:              %5 = scf.for %6 = %c0 to %c4 step %c1 iter_args(%7 = %4) -> (tensor<16xf32>) {
// CHECK-NEXT:                %8 = tensor.extract_slice %bank[0, 0, 0] [1, 1, 4] [1, 1, 1] : tensor<1x1x4xf32> to tensor<1x4xf32>
// CHECK-NEXT:                %9 = tensor.extract_slice %3[%6] [1] [1] : tensor<4xf32> to tensor<1xf32>
// CHECK-NEXT:                %10 = spat.vmm %9, %8 : (tensor<1xf32>, tensor<1x4xf32>) -> tensor<4xf32>
// CHECK-NEXT:                %11 = affine.apply affine_map<(d0) -> ((d0 * 4))> (%6)
// CHECK-NEXT:                %12 = tensor.insert_slice %10 into %7[%11] [4] [1] : tensor<4xf32> into tensor<16xf32>
// CHECK-NEXT:                scf.yield %12 : tensor<16xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %5 into %out[%lane, 0, 0, 0, 0] [1, 1, 1, 1, 16] [1, 1, 1, 1, 1] : tensor<16xf32> into tensor<2x1x1x1x16xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            %13 = tensor.empty() : tensor<1x1x3x1xf32>
// CHECK-NEXT:            %14 = spat.graph_compute_batch %lane_1 = 0 to 1 groups [0] (%in_1 = %1 : tensor<2x1x1x1x16xf32>) shared_outs(%out_1 = %13 : tensor<1x1x3x1xf32>) {
// CHECK-NEXT:              %c1_1 = arith.constant 1 : index
// CHECK-NEXT:              %c4_1 = arith.constant 4 : index
// CHECK-NEXT:              %c0_1 = arith.constant 0 : index
// CHECK-NEXT:              %15 = arith.constant 0.000000e+00 : f32
// CHECK-NEXT:              %16 = tensor.splat %15 : tensor<3xf32>
// CHECK-NEXT:              %17 = tensor.extract_slice %in_1[0, 0, 0, 0, 0] [1, 1, 1, 1, 16] [1, 1, 1, 1, 1] : tensor<2x1x1x1x16xf32> to tensor<16xf32>
// CHECK-NEXT:              %18 = scf.for %19 = %c0_1 to %c4_1 step %c1_1 iter_args(%20 = %16) -> (tensor<3xf32>) {
// CHECK-NEXT{LITERAL}:       %21, %22, %23 = pim.lookup %19 in dense<[[0, 1, 1], [0, 4, 2], [1, 8, 2], [2, 12, 1]]> : tensor<4x3xi32>
// CHECK-NEXT:                %24 = tensor.extract_slice %17[%22] [%23] [1] : tensor<16xf32> to tensor<?xf32>
// CHECK-NEXT:                %25 = tensor.extract_slice %20[%21] [%23] [1] : tensor<3xf32> to tensor<?xf32>
// CHECK-NEXT:                %26 = spat.vadd %25, %24 : tensor<?xf32>
// CHECK-NEXT:                %27 = tensor.insert_slice %26 into %20[%21] [%23] [1] : tensor<?xf32> into tensor<3xf32>
// CHECK-NEXT:                scf.yield %27 : tensor<3xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:              %28 = tensor.extract_slice %in_1[1, 0, 0, 0, 0] [1, 1, 1, 1, 16] [1, 1, 1, 1, 1] : tensor<2x1x1x1x16xf32> to tensor<16xf32>
// CHECK-NEXT:              %29 = scf.for %30 = %c0_1 to %c4_1 step %c1_1 iter_args(%31 = %18) -> (tensor<3xf32>) {
// CHECK-NEXT{LITERAL}:       %32, %33, %34 = pim.lookup %30 in dense<[[0, 3, 1], [0, 6, 2], [1, 10, 2], [2, 14, 1]]> : tensor<4x3xi32>
// CHECK-NEXT:                %35 = tensor.extract_slice %28[%33] [%34] [1] : tensor<16xf32> to tensor<?xf32>
// CHECK-NEXT:                %36 = tensor.extract_slice %31[%32] [%34] [1] : tensor<3xf32> to tensor<?xf32>
// CHECK-NEXT:                %37 = spat.vadd %36, %35 : tensor<?xf32>
// CHECK-NEXT:                %38 = tensor.insert_slice %37 into %31[%32] [%34] [1] : tensor<?xf32> into tensor<3xf32>
// CHECK-NEXT:                scf.yield %38 : tensor<3xf32>
// CHECK-NEXT:              }
// CHECK-NEXT{LITERAL}:     %39 = tensor.expand_shape %29 [[0 : i64, 1 : i64]] output_shape [3, 1] : tensor<3xf32> into tensor<3x1xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %39 into %out_1[0, 0, 0, 0] [1, 1, 3, 1] [1, 1, 1, 1] : tensor<3x1xf32> into tensor<1x1x3x1xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            func.return %14 : tensor<1x1x3x1xf32>
// CHECK-NEXT:          }

// -----

// Under a stride of 2, even pixels meet the taps 3 and 1, and odd pixels only the tap 2. Each of
// these phases has its own matrix, so no product is wasted.
!in = tensor<1x1x1x5xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x1x1x2xf32, #spat.layout<nhwc_row_strip>>
func.func @strided(%x: !in) -> !out {
  %w = pim.constant #pim.values<[1.0, 2.0, 3.0]> : tensor<1x1x1x3xf32>
  %y = spat.conv2d_plan %x, %w strides [1, 2] {mapping = #spat.mapping<"input-stationary", tile = 2>}
      : (!in, tensor<1x1x1x3xf32>) -> !out
  func.return %y : !out
}

// CHECK:               func.func @strided(%x: tensor<1x1x5x1xf32>) -> tensor<1x1x2x1xf32>
// CHECK-NEXT:            %weights = pim.constant #pim.values<[3.0, 1.0]> : tensor<1x1x2xf32>
// CHECK-NEXT:            %0 = tensor.empty() : tensor<1x1x1x1x6xf32>
// CHECK-NEXT:            %weights_1 = pim.constant #pim.values<[2.0]> : tensor<1x1x1xf32>
// CHECK-NEXT:            %1 = tensor.empty() : tensor<1x1x1x1x2xf32>
// CHECK-NEXT:            %2, %3 = spat.graph_compute_batch %lane = 0 to 1 groups [0] [%bank = %weights : tensor<1x1x2xf32>, %bank_1 = %weights_1 : tensor<1x1x1xf32>] (%in = %x : tensor<1x1x5x1xf32>) shared_outs(%out = %0 : tensor<1x1x1x1x6xf32>, %out_1 = %1 : tensor<1x1x1x1x2xf32>) {
// CHECK-NEXT:              %c2 = arith.constant 2 : index
// CHECK-NEXT:              %c1 = arith.constant 1 : index
// CHECK-NEXT:              %c3 = arith.constant 3 : index
// CHECK-NEXT:              %c0 = arith.constant 0 : index
// CHECK-NEXT:              %4 = tensor.extract_slice %in[0, 0, 0, 0] [1, 1, 5, 1] [1, 1, 1, 1] : tensor<1x1x5x1xf32> to tensor<5x1xf32>
// CHECK-NEXT{LITERAL}:     %5 = tensor.collapse_shape %4 [[0 : i64, 1 : i64]] : tensor<5x1xf32> into tensor<5xf32>
// CHECK-NEXT:              %6 = tensor.empty() : tensor<6xf32>
// CHECK-NEXT:              %7 = scf.for %8 = %c0 to %c3 step %c1 iter_args(%9 = %6) -> (tensor<6xf32>) {
// CHECK-NEXT:                %10 = tensor.extract_slice %bank[0, 0, 0] [1, 1, 2] [1, 1, 1] : tensor<1x1x2xf32> to tensor<1x2xf32>
// CHECK-NEXT:                %11 = affine.apply affine_map<(d0) -> ((d0 * 2))> (%8)
// CHECK-NEXT:                %12 = tensor.extract_slice %5[%11] [1] [1] : tensor<5xf32> to tensor<1xf32>
// CHECK-NEXT:                %13 = spat.vmm %12, %10 : (tensor<1xf32>, tensor<1x2xf32>) -> tensor<2xf32>
// CHECK-NEXT:                %14 = tensor.insert_slice %13 into %9[%11] [2] [1] : tensor<2xf32> into tensor<6xf32>
// CHECK-NEXT:                scf.yield %14 : tensor<6xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:              %15 = tensor.empty() : tensor<2xf32>
// CHECK-NEXT:              %16 = scf.for %17 = %c0 to %c2 step %c1 iter_args(%18 = %15) -> (tensor<2xf32>) {
// CHECK-NEXT:                %19 = tensor.extract_slice %bank_1[0, 0, 0] [1, 1, 1] [1, 1, 1] : tensor<1x1x1xf32> to tensor<1x1xf32>
// CHECK-NEXT:                %20 = affine.apply affine_map<(d0) -> (((d0 * 2) + 1))> (%17)
// CHECK-NEXT:                %21 = tensor.extract_slice %5[%20] [1] [1] : tensor<5xf32> to tensor<1xf32>
// CHECK-NEXT:                %22 = spat.vmm %21, %19 : (tensor<1xf32>, tensor<1x1xf32>) -> tensor<1xf32>
// CHECK-NEXT:                %23 = tensor.insert_slice %22 into %18[%17] [1] [1] : tensor<1xf32> into tensor<2xf32>
// CHECK-NEXT:                scf.yield %23 : tensor<2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %7 into %out[0, 0, 0, 0, 0] [1, 1, 1, 1, 6] [1, 1, 1, 1, 1] : tensor<6xf32> into tensor<1x1x1x1x6xf32>
// CHECK-NEXT:                spat.parallel_insert_slice %16 into %out_1[0, 0, 0, 0, 0] [1, 1, 1, 1, 2] [1, 1, 1, 1, 1] : tensor<2xf32> into tensor<1x1x1x1x2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            %24 = tensor.empty() : tensor<1x1x2x1xf32>
// CHECK-NEXT:            %25 = spat.graph_compute_batch %lane_1 = 0 to 1 groups [0] (%in_1 = %2 : tensor<1x1x1x1x6xf32>, %in_2 = %3 : tensor<1x1x1x1x2xf32>) shared_outs(%out_2 = %24 : tensor<1x1x2x1xf32>) {
// CHECK-NEXT:              %c2_1 = arith.constant 2 : index
// CHECK-NEXT:              %c1_1 = arith.constant 1 : index
// CHECK-NEXT:              %c3_1 = arith.constant 3 : index
// CHECK-NEXT:              %c0_1 = arith.constant 0 : index
// CHECK-NEXT:              %26 = arith.constant 0.000000e+00 : f32
// CHECK-NEXT:              %27 = tensor.splat %26 : tensor<2xf32>
// CHECK-NEXT:              %28 = tensor.extract_slice %in_1[0, 0, 0, 0, 0] [1, 1, 1, 1, 6] [1, 1, 1, 1, 1] : tensor<1x1x1x1x6xf32> to tensor<6xf32>
// CHECK-NEXT:              %29 = scf.for %30 = %c0_1 to %c3_1 step %c1_1 iter_args(%31 = %27) -> (tensor<2xf32>) {
// CHECK-NEXT{LITERAL}:       %32, %33, %34 = pim.lookup %30 in dense<[[0, 1, 1], [0, 2, 2], [1, 4, 1]]> : tensor<3x3xi32>
// CHECK-NEXT:                %35 = tensor.extract_slice %28[%33] [%34] [1] : tensor<6xf32> to tensor<?xf32>
// CHECK-NEXT:                %36 = tensor.extract_slice %31[%32] [%34] [1] : tensor<2xf32> to tensor<?xf32>
// CHECK-NEXT:                %37 = spat.vadd %36, %35 : tensor<?xf32>
// CHECK-NEXT:                %38 = tensor.insert_slice %37 into %31[%32] [%34] [1] : tensor<?xf32> into tensor<2xf32>
// CHECK-NEXT:                scf.yield %38 : tensor<2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:              %39 = tensor.extract_slice %in_2[0, 0, 0, 0, 0] [1, 1, 1, 1, 2] [1, 1, 1, 1, 1] : tensor<1x1x1x1x2xf32> to tensor<2xf32>
// CHECK-NEXT:              %40 = scf.for %41 = %c0_1 to %c2_1 step %c1_1 iter_args(%42 = %29) -> (tensor<2xf32>) {
// CHECK-NEXT:                %43 = tensor.extract_slice %39[%41] [1] [1] : tensor<2xf32> to tensor<1xf32>
// CHECK-NEXT:                %44 = tensor.extract_slice %42[%41] [1] [1] : tensor<2xf32> to tensor<1xf32>
// CHECK-NEXT:                %45 = spat.vadd %44, %43 : tensor<1xf32>
// CHECK-NEXT:                %46 = tensor.insert_slice %45 into %42[%41] [1] [1] : tensor<1xf32> into tensor<2xf32>
// CHECK-NEXT:                scf.yield %46 : tensor<2xf32>
// CHECK-NEXT:              }
// CHECK-NEXT{LITERAL}:     %47 = tensor.expand_shape %40 [[0 : i64, 1 : i64]] output_shape [2, 1] : tensor<2xf32> into tensor<2x1xf32>
// CHECK-NEXT:              spat.in_parallel {
// CHECK-NEXT:                spat.parallel_insert_slice %47 into %out_2[0, 0, 0, 0] [1, 1, 2, 1] [1, 1, 1, 1] : tensor<2x1xf32> into tensor<1x1x2x1xf32>
// CHECK-NEXT:              }
// CHECK-NEXT:            }
// CHECK-NEXT:            func.return %25 : tensor<1x1x2x1xf32>
// CHECK-NEXT:          }
