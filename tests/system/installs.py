"""What the tests of the driver's installs share."""
from gpusim import repositories


def boot_ready(node):
    node.boot().wait_status()
    assert node.wait_condition("GpuNodeReady")["reason"] == "Ready"
    return node


def installs_nothing(node):
    hosts = {request.host for request in node.lab.web.requests if request.client == node.ip}
    return "installing" not in node.journal("gpuboot") and repositories.CUDA_HOST not in hosts


def launch_baked(builder, instance_type, user_data):
    """Boots the builder's disk as another instance."""
    builder.stop()
    builder.instance_id = "i-0aaaaaaaaaaaaaaaa"
    builder.instance_type = builder.gpus.instance_type = instance_type
    builder.user_data = user_data
    builder.lab.web.requests.clear()
    return boot_ready(builder)
