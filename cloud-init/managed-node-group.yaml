# An EKS managed node group on AWS's own AMI, which the cluster autoscaler can scale from zero.
apiVersion: gpuboot/v1
kind: GpuNode
spec:
  cluster:
    name: demo
  kubelet:
    maxPods: 50
    labels:
      example.com/pool: inference
    taints: ["nvidia.com/gpu=true:NoSchedule"]
  gpu:
    sharing: {mode: time-slicing, replicas: 2}
  pool:
    name: inference
    managed: true
    instanceTypes: [g5.xlarge]
    maxSize: 8
    role: arn:aws:iam::111122223333:role/my-node-role
    subnets: [subnet-0aaa1111, subnet-0bbb2222]
    takeOver:
      url: https://artifacts.example/gpuboot-0.2.0-linux-x86_64.tar.gz
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
