// Five steps that each replace every cell by the mean of its four neighbours.
// Each point of the grid owns a 4x4 tile of an 8x12 field, outside which all is zero.
shard.grid @grid(shape = 2x3)

func.func @main(%tile: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %steps = arith.constant 5 : index
  %zeros = arith.constant dense<0.0> : tensor<6x6xf32>
  %quarter = arith.constant dense<0.25> : tensor<4x4xf32>
  %last = scf.for %step = %c0 to %steps step %c1 iter_args(%own = %tile) -> (tensor<4x4xf32>) {
    %padded = tensor.insert_slice %own into %zeros[1, 1] [4, 4] [1, 1]
        : tensor<4x4xf32> into tensor<6x6xf32>
    %rows = spat.update_halo %padded on @grid grid_axes = [0] halo_axis = 0 halo_sizes = [1, 1]
        : tensor<6x6xf32> -> tensor<6x6xf32>
    %field = spat.update_halo %rows on @grid grid_axes = [1] halo_axis = 1 halo_sizes = [1, 1]
        : tensor<6x6xf32> -> tensor<6x6xf32>
    %up = tensor.extract_slice %field[0, 1] [4, 4] [1, 1] : tensor<6x6xf32> to tensor<4x4xf32>
    %down = tensor.extract_slice %field[2, 1] [4, 4] [1, 1] : tensor<6x6xf32> to tensor<4x4xf32>
    %left = tensor.extract_slice %field[1, 0] [4, 4] [1, 1] : tensor<6x6xf32> to tensor<4x4xf32>
    %right = tensor.extract_slice %field[1, 2] [4, 4] [1, 1] : tensor<6x6xf32> to tensor<4x4xf32>
    %vertical = spat.vadd %up, %down : tensor<4x4xf32>
    %horizontal = spat.vadd %left, %right : tensor<4x4xf32>
    %sum = spat.vadd %vertical, %horizontal : tensor<4x4xf32>
    %mean = spat.vmul %sum, %quarter : tensor<4x4xf32>
    scf.yield %mean : tensor<4x4xf32>
  }
  func.return %last : tensor<4x4xf32>
}
