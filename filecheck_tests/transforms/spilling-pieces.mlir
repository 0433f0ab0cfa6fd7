// RUN: pimdsl-opt %s --split-input-file -p spatial-plan-resources | filecheck %s

builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1, local_memory = 256>} {
  func.func @softmax(%x: tensor<1x200xf32>) -> tensor<1x200xf32> {
    %y = spat.softmax_plan %x axis 1 : (tensor<1x200xf32>) -> tensor<1x200xf32>
    func.return %y : tensor<1x200xf32>
  }
}
// CHECK-LABEL: @softmax
// CHECK-NEXT: spat.reduce_plan max
// CHECK-NEXT: spat.elementwise_plan sub
// CHECK-NEXT: spat.elementwise_plan exp
// CHECK-NEXT: spat.reduce_plan sum
// CHECK-NEXT: spat.elementwise_plan recip
// CHECK-NEXT: spat.elementwise_plan mul

// -----

// This one fits, though by less than the planner's estimate asks for.
builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1, local_memory = 256>} {
  func.func @whole(%x: tensor<1x100xf32>) -> tensor<1x100xf32> {
    %y = spat.softmax_plan %x axis 1 : (tensor<1x100xf32>) -> tensor<1x100xf32>
    func.return %y : tensor<1x100xf32>
  }
}
// CHECK-LABEL: @whole
// CHECK-NEXT: spat.softmax_plan

// -----

builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1, local_memory = 256>} {
  func.func @product(%a: tensor<1x200xf32>, %b: tensor<2x200xf32>) -> tensor<1x2xf32> {
    %y = spat.matmul_plan %a, %b : (tensor<1x200xf32>, tensor<2x200xf32>) -> tensor<1x2xf32>
    func.return %y : tensor<1x2xf32>
  }
}
// CHECK-LABEL: @product
// CHECK: spat.elementwise_plan mul {{.*}} (tensor<1x1x200xf32>, tensor<1x2x200xf32>)
// CHECK-NEXT: spat.reduce_plan sum {{.*}} axes [2]

// -----

builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1, local_memory = 512>} {
  func.func @table(%x: tensor<2xi8>) -> tensor<2xi16> {
    %y = spat.table_plan %x {table = #pim.integers<[300]>} : (tensor<2xi8>) -> tensor<2xi16>
    func.return %y : tensor<2xi16>
  }
}
// CHECK-LABEL: @table
// CHECK-COUNT-5: spat.table_plan {{.*}} (tensor<2xi6>) -> tensor<2xi16>

// -----

builtin.module attributes {pim.target = #pim.target<"rram144", cores = 1, local_memory = 256>} {
  func.func @window(%x: tensor<1x1x1x301xf32>) -> tensor<1x1x1x2xf32> {
    %y = spat.pool_plan max %x kernel [1, 300] : (tensor<1x1x1x301xf32>) -> tensor<1x1x1x2xf32>
    func.return %y : tensor<1x1x1x2xf32>
  }
}
// CHECK-LABEL: @window
// CHECK-COUNT-5: spat.pool_plan max {{.*}} kernel [1, 60]
// CHECK: spat.elementwise_plan max
