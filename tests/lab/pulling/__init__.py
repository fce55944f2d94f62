"""What the puller's tests share: images of any shape, a registry with faults, a bare containerd."""
