"""The GPUs of each EC2 instance type. It shares nothing with gpuboot's own table."""
from collections import namedtuple

Model = namedtuple("Model", "name device_id capability memory_mib multiprocessors mig_gb "
                            "subsystem_id oldest_branch", defaults=[(), 0x1000, 0])

L4 = Model("NVIDIA L4", 0x27b8, 89, 23034, 58)
H200 = Model("NVIDIA H200", 0x2335, 90, 143771, 132, (18, 35, 71, 141))
MODELS = {
    "g4dn": Model("Tesla T4", 0x1eb8, 75, 15360, 40),
    "g5": Model("NVIDIA A10G", 0x2237, 86, 23028, 80),
    "g5g": Model("NVIDIA T4G", 0x1eb4, 75, 15360, 40),
    "g6": L4, "gr6": L4, "g6f": L4, "gr6f": L4,
    "g6e": Model("NVIDIA L40S", 0x26b9, 89, 46068, 142),
    "g7": Model("NVIDIA RTX PRO 4500 Blackwell", 0x2c3a, 120, 32623, 82, oldest_branch=595),
    "g7e": Model("NVIDIA RTX PRO 6000 Blackwell", 0x2bb5, 120, 97887, 188, oldest_branch=580),
    # Newer than any table of gpuboot's.
    "g99": Model("NVIDIA Future", 0x7fff, 130, 65536, 200),
    "p3": Model("Tesla V100-SXM2-16GB", 0x1db1, 70, 16384, 80),
    "p3dn": Model("Tesla V100-SXM2-32GB", 0x1db5, 70, 32768, 80),
    "p4d": Model("NVIDIA A100-SXM4-40GB", 0x20b0, 80, 40960, 108, (5, 10, 20, 40)),
    "p4de": Model("NVIDIA A100-SXM4-80GB", 0x20b2, 80, 81920, 108, (10, 20, 40, 80)),
    "p5": Model("NVIDIA H100 80GB HBM3", 0x2330, 90, 81559, 132, (10, 20, 40, 80)),
    "p5e": H200, "p5en": H200,
    "p6-b200": Model("NVIDIA B200", 0x2901, 100, 183359, 148, (23, 45, 90, 180), oldest_branch=570),
    "p6-b300": Model("NVIDIA B300", 0x3182, 103, 275040, 148, (34, 67, 135, 269), oldest_branch=580),
    "p6e-gb200": Model("NVIDIA GB200", 0x2941, 100, 189471, 152, (23, 47, 93, 186),
                       oldest_branch=570),
}
VGPU_SIZES = {"large": (3, 0x1733), "xlarge": (3, 0x1733), "2xlarge": (6, 0x1735),
              "4xlarge": (12, 0x1737)}
SEVERAL = {"12xlarge": 4, "24xlarge": 4, "48xlarge": 8, "metal": 8}
COUNTS = {
    "g5g.16xlarge": 2, "g5g.metal": 2, "g7.12xlarge": 2, "g7e.12xlarge": 2, "p3.8xlarge": 4,
    "p3.16xlarge": 8, "p3dn.24xlarge": 8, "p4d.24xlarge": 8, "p4de.24xlarge": 8,
    "p6e-gb200.36xlarge": 4}
# Compute slices, memory slices, suffix, most instances, NVML's kind of profile, and its id.
MIG_SHAPES = [(1, 1, "", 7, 0, 19), (1, 1, "+me", 1, 7, 20), (1, 2, "", 4, 9, 15),
              (2, 2, "", 3, 1, 14), (3, 4, "", 2, 2, 9), (4, 4, "", 1, 3, 5), (7, 8, "", 1, 4, 0)]


def has_gpus(instance_type):
    return instance_type.partition(".")[0] in MODELS


def mig_profiles(model):
    return [{"name": f"{compute}g.{model.mig_gb[memory.bit_length() - 1]}gb{suffix}", "kind": kind,
             "id": number, "compute_slices": compute, "memory_slices": memory,
             "memory_mib": model.memory_mib * memory // 8 - 256, "max_instances": most}
            for compute, memory, suffix, most, kind, number in MIG_SHAPES if model.mig_gb]


def link_count(model):
    return {70: 6, 80: 12}.get(model.capability, 18 if model.mig_gb else 0)


def lane_count(model):
    """EC2 wires a T4 and an L4 with 8 of their 16."""
    return 8 if model.multiprocessors < 60 else 16


def describe(instance_type):
    """The model as the simulated driver reads it, the number of GPUs, and of NVSwitches."""
    family, _, size = instance_type.partition(".")
    model = MODELS[family]
    vgpu = family.endswith("f")
    if vgpu:
        gigabytes, subsystem = VGPU_SIZES[size]
        model = model._replace(name=f"NVIDIA L4-{gigabytes}Q", memory_mib=gigabytes * 1024,
                               subsystem_id=subsystem, oldest_branch=570)
    count = COUNTS.get(instance_type, SEVERAL.get(size, 1))
    switches = 6 if count == 8 and model.mig_gb else 0
    return {**model._asdict(), "vgpu": vgpu, "mig_profiles": mig_profiles(model),
            "links": link_count(model), "lanes": lane_count(model)}, count, switches
