"""How the cluster autoscaler judges a Node on AWS, after its FilterOutNodesWithUnreadyResources."""
GPU_LABEL = "k8s.amazonaws.com/accelerator"


def sees_as_ready(node):
    """node is a Ready Node object."""
    return (GPU_LABEL not in node["metadata"]["labels"]
            or int(node["status"]["allocatable"].get("nvidia.com/gpu", 0)) > 0)
