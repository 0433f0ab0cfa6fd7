"""The sections of a pimsim-nn chip file, with its names and its defaults.

Periods and `xbar_latency` are in ns, powers in mW, energies in pJ, widths and sizes in bytes
(`vector_width` is in elements).
"""

from dataclasses import dataclass

WRITE_COSTS = ("xbar_write_latency", "xbar_write_energy")


@dataclass(frozen=True)
class MatrixConfig:
    xbar_array_count: int = 1
    period: float = 0.78125
    pipeline_mode: bool = True
    dac_resolution: int = 1
    dac_latency_cycle: int = 1
    dac_static_power: float = 0.0
    dac_dynamic_power: float = 0.0
    dac_count: int = 128
    xbar_size: tuple[int, int] = (128, 128)
    cell_precision: int = 2
    xbar_latency: float = 30.0
    xbar_read_power: float = 0.0
    xbar_write_latency: float = 0.0
    """In ns, for a row of a crossbar. pimsim-nn has neither this field nor the next."""
    xbar_write_energy: float = 0.0
    """In pJ, for a weight, however many cells that takes."""
    sample_hold_latency_cycle: int = 1
    sample_hold_static_power: float = 0.0
    sample_hold_dynamic_power: float = 0.0
    adc_resolution: int = 1
    adc_latency_cycle: int = 1
    adc_static_power: float = 0.0
    adc_dynamic_power: float = 0.0
    adc_count: int = 1
    shift_adder_latency_cycle: int = 1
    shift_adder_static_power: float = 0.0
    shift_adder_dynamic_power: float = 0.0
    input_buffer_latency_cycle: int = 0
    input_buffer_static_power: float = 0.0
    input_buffer_dynamic_power: float = 0.0
    output_buffer_latency_cycle: int = 1
    output_buffer_static_power: float = 0.0
    output_buffer_dynamic_power: float = 0.0


@dataclass(frozen=True)
class MemoryConfig:
    memory_size: int = 1048576
    data_width: int = 16
    period: float = 1.0
    static_power: float = 1.0
    write_latency_cycle: int = 10
    write_dynamic_energy: float = 0.0
    read_latency_cycle: int = 8
    read_dynamic_energy: float = 0.0


@dataclass(frozen=True)
class CoreConfig:
    period: float = 1.0
    controller_static_power: float = 0.0
    controller_dynamic_power: float = 0.0
    inst_fetch_static_power: float = 0.0
    inst_fetch_dynamic_power: float = 0.0
    inst_decode_static_power: float = 0.0
    inst_decode_dynamic_power: float = 0.0
    inst_decode_offset_static_power: float = 0.0
    inst_decode_offset_dynamic_power: float = 0.0
    reg_file_static_power: float = 0.0
    reg_file_read_dynamic_power: float = 0.0
    reg_file_write_dynamic_power: float = 0.0
    scalar_static_power: float = 0.0
    scalar_dynamic_power: float = 0.0
    vector_width: int = 16
    vector_latency_cycle: int = 8
    vector_alu_static_power: float = 0.0
    vector_alu_dynamic_energy: float = 0.0
    vector_reg_static_power: float = 0.0
    vector_reg_read_dynamic_energy: float = 0.0
    vector_reg_write_dynamic_energy: float = 0.0
    transfer_static_power: float = 0.0
    transfer_dynamic_power: float = 0.0
    rob_size: int = 1
    global_memory_switch_id: int = -10
    matrix_config: MatrixConfig = MatrixConfig()
    local_memory_config: MemoryConfig = MemoryConfig()


@dataclass(frozen=True)
class NetworkConfig:
    bus_topology: str = "mesh"
    bus_width: int = 16
    layout: tuple[int, int] = (1, 1)


@dataclass(frozen=True)
class SimConfig:
    """Settings of pimsim-nn's own runs. pimdsl only passes them on."""

    sim_time: float = 1.0
    latency_timeout_ms: int = 60000
    report_verbose_level: int = 0
