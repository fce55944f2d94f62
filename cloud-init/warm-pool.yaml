# An Auto Scaling group that keeps two instances stopped, with the driver and the image on their
# volumes. They join the cluster only when the group needs them.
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
    name: warm
    instanceTypes: [g4dn.xlarge]
    warmPool: 2
    ami: ami-0123456789abcdef0
    instanceProfile: my-node-profile
    subnets: [subnet-0aaa1111, subnet-0bbb2222]
    securityGroups: [sg-0ccc3333]
