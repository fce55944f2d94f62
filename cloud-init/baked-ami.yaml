# bake.sh puts this driver and this image on an AMI, and a node from that AMI then only checks them.
# Karpenter finds the AMI by its name.
apiVersion: gpuboot/v1
kind: GpuNode
spec:
  cluster:
    name: demo
  kubelet:
    taints: ["nvidia.com/gpu=true:NoSchedule"]
  gpu:
    driver: {version: "580"}
  images:
    - docker.io/tensorflow/tensorflow:2.12.0-gpu
  pool:
    instanceTypes: [g4dn.xlarge]
    ami: gpuboot-*
