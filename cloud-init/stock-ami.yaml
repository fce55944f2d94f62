# A pool on AWS's own EKS AMI. Each node fetches gpuboot, checks it, and takes over from nodeadm.
# The checksum stands for your tarball's line in SHA256SUMS.
apiVersion: gpuboot/v1
kind: GpuNode
spec:
  cluster:
    name: demo
  kubelet:
    taints: ["nvidia.com/gpu=true:NoSchedule"]
  gpu: {}
  pool:
    instanceTypes: [g6.xlarge, g5.xlarge]
    takeOver:
      url: s3://my-bucket/gpuboot-0.2.0-linux-x86_64.tar.gz
      sha256: "0000000000000000000000000000000000000000000000000000000000000000"
