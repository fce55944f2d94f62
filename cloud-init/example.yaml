# The whole userData of a time-sliced GPU node, on an image that has gpuboot enabled.
# The cluster's endpoint, CA and service range come from DescribeCluster.
apiVersion: gpuboot/v1
kind: GpuNode
spec:
  cluster:
    name: demo
  kubelet:
    podPidsLimit: 32768
    maxPods: 110
    labels:
      nvidia.com/gpu: "true"
    taints: ["nvidia.com/gpu=true:NoSchedule"]
  gpu:
    driver: {version: "580"}
    cuda: {version: "12.2"}
    sharing: {mode: time-slicing, replicas: 3}
  images:
    - docker.io/tensorflow/tensorflow:2.12.0-gpu
