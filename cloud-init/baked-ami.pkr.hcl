# Bakes gpuboot, and a document's driver and images, into AWS's EKS AMI. docs/packer.md is the guide.
packer {
  required_plugins {
    amazon = {
      source  = "github.com/hashicorp/amazon"
      version = "~> 1.8"
    }
  }
}

variable "kubernetes_version" {
  type        = string
  description = "The cluster's version."
  validation {
    condition     = can(regex("^1\\.[0-9]+$", var.kubernetes_version))
    error_message = "Give the cluster's version as two numbers, such as 1.34."
  }
}

variable "package" {
  type        = string
  description = "gpuboot's .rpm. Its name tells the AMI's CPU architecture."
  validation {
    condition     = can(regex("\\.(x86_64|aarch64)\\.rpm$", var.package))
    error_message = "Name gpuboot's package that ends in .x86_64.rpm or .aarch64.rpm."
  }
}

variable "document" {
  type        = string
  description = "The GpuNode whose driver and images go on the AMI."
}

variable "instance_type" {
  type        = string
  description = "What the AMI will run on, which decides the driver."
  validation {
    condition     = can(regex("^[a-z0-9-]+\\.[a-z0-9-]+$", var.instance_type))
    error_message = "Give one instance type, such as g4dn.xlarge."
  }
}

variable "source_ami" {
  type        = string
  default     = ""
  description = "An EKS AMI of Amazon Linux 2023 to start from, in place of the newest NVIDIA one."
}

variable "volume_size" {
  type        = number
  default     = 50
  description = "In GiB: room for the images, and no more than the pool's volume."
}

variable "subnet_id" {
  type        = string
  default     = null
  description = "Where the builder runs, if not in the default VPC."
}

variable "instance_profile" {
  type        = string
  default     = null
  description = "The builder's, for images in ECR and a driver in S3."
}

data "amazon-parameterstore" "stock_ami" {
  name = format("/aws/service/eks/optimized-ami/%s/amazon-linux-2023/%s/nvidia/recommended/image_id",
  var.kubernetes_version, can(regex("aarch64\\.rpm$", var.package)) ? "arm64" : "x86_64")
}

locals {
  architecture = regex("(x86_64|aarch64)\\.rpm$", var.package)[0]
  folder       = "/var/tmp/gpuboot-bake"
}

source "amazon-ebs" "node" {
  # A pool finds the newest gpuboot-* unless pool.ami says otherwise.
  ami_name   = "gpuboot-${var.kubernetes_version}-${local.architecture}-${formatdate("YYYYMMDD-hhmmss", timestamp())}"
  source_ami = coalesce(var.source_ami, data.amazon-parameterstore.stock_ami.value)

  # With a GPU, the AMI would settle on a driver for the builder's own.
  instance_type        = local.architecture == "aarch64" ? "m6g.xlarge" : "m5.xlarge"
  subnet_id            = var.subnet_id
  iam_instance_profile = var.instance_profile

  ssh_username                              = "ec2-user"
  ssh_clear_authorized_keys                 = true
  temporary_key_pair_type                   = "ed25519"
  temporary_security_group_source_public_ip = true

  launch_block_device_mappings {
    device_name           = "/dev/xvda"
    volume_type           = "gp3"
    volume_size           = var.volume_size
    delete_on_termination = true
  }
  metadata_options {
    http_endpoint = "enabled"
    http_tokens   = "required"
  }
  # The snapshot of a volume full of images can take more than the default half hour.
  aws_polling {
    delay_seconds = 30
    max_attempts  = 240
  }
}

build {
  sources = ["source.amazon-ebs.node"]

  provisioner "shell" {
    # Its status tells only of the builder's own boot, which has no cluster to join.
    inline = ["sudo cloud-init status --wait || true", "mkdir -m 700 ${local.folder}"]
  }
  provisioner "file" {
    source      = "${path.root}/bake.sh"
    destination = "${local.folder}/bake.sh"
  }
  provisioner "file" {
    source      = var.package
    destination = "${local.folder}/gpuboot.rpm"
  }
  provisioner "file" {
    source      = var.document
    destination = "${local.folder}/gpunode.yaml"
  }
  provisioner "shell" {
    inline = [
      "sudo bash ${local.folder}/bake.sh ${local.folder}/gpuboot.rpm ${local.folder}/gpunode.yaml ${var.instance_type}",
      "sudo dnf clean all",
      # Each node is to have an identity of its own.
      "sudo cloud-init clean --logs",
      "sudo rm -rf ${local.folder} /etc/ssh/ssh_host_*",
      "sudo truncate --size=0 /etc/machine-id",
    ]
  }
}
