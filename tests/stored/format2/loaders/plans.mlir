!in = tensor<1x1x36x2xf32, #spat.layout<nhwc_row_strip>>
!out = tensor<1x1x35x1xf32, #spat.layout<nhwc_row_strip>>
builtin.module attributes {pim.target = #pim.target<"rram144", cores = 2, crossbar_count = 4, rob_size = 4>, pim.options = {objective = "energy", placer = "min-contention", effort = 1}} {
  func.func @main(%x: !in) -> !out {
    %w = pim.constant #pim.values<[1.0, 2.0, 3.0, 4.0]> : tensor<1x1x2x2xf32>
    %y = spat.conv2d_plan %x, %w {mapping = #spat.mapping<"streamed-patch", row_replicas = 2, interleave = 2, loaders = 2>} : (!in, tensor<1x1x2x2xf32>) -> !out
    func.return %y : !out
  }
}
