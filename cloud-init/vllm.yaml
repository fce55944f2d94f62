# vLLM on L40S GPUs. Its image and the weights come while the node joins, onto the local disks.
# The pod needs no volume: give it `--model /models/llama` and a limit of nvidia.com/gpu.
apiVersion: gpuboot/v1
kind: GpuNode
spec:
  cluster:
    name: demo
  kubelet:
    taints: ["nvidia.com/gpu=true:NoSchedule"]
  instance:
    localStorage: {strategy: RAID0}
  gpu: {}
  images:
    - docker.io/vllm/vllm-openai:v0.11.0
  models:
    - {name: llama, source: "s3://my-models/llama-3.1-8b/", exclude: ["original/*"]}
  pool:
    name: vllm
    instanceTypes: [g6e.4xlarge, g6e.8xlarge]
