# A class's notebooks, three to a T4, on nodes that are gone two hours later.
apiVersion: gpuboot/v1
kind: GpuNode
spec:
  cluster:
    name: demo
  kubelet:
    maxPods: 110
    podPidsLimit: 32768
    labels:
      nvidia.com/gpu: "true"
    taints: ["nvidia.com/gpu=true:NoSchedule"]
  gpu:
    sharing: {mode: time-slicing, replicas: 3}
  images:
    - docker.io/tensorflow/tensorflow:2.12.0-gpu
  pool:
    name: teaching-lab
    instanceTypes: [g4dn.xlarge]
    capacityType: on-demand
    cpuLimit: 1000
    expireAfter: 120m
    volume: {size: 100Gi, iops: 10000, throughput: 125}
