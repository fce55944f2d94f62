"""What the tests of DRA share, with and without the alpha gates."""
from gpusim import READY_DRIVER
from harness import dra, gpu_node

EDIT = "/etc/gpuboot/config.d/90-edit.yaml"


def make(new_node, instance_type="g4dn.12xlarge", spec={}, **gpu):
    node = new_node(gpu_node(gpu={"devicePlugin": "dra", **gpu}, **spec), instance_type=instance_type,
                    gpus=READY_DRIVER)
    dra.apply_classes(node.lab)
    return node


def boot(*arguments, **options):
    node = make(*arguments, **options).boot()
    node.wait_status()
    return node


def assert_has_its_gpus(pod):
    assert pod.wait_running().gpu_nodes() == [name.replace("gpu-", "nvidia") for name in dra.allocated(pod)]
