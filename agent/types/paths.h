/* The files of others, and of the installation, that several modules name. */
#pragma once

#define GPUBOOT_CONFIG_DIRECTORY "/etc/gpuboot/config.d"
#define NODEADM_CONFIG_DIRECTORY "/etc/eks/nodeadm.d"

#define CLUSTER_CA_PATH "/etc/kubernetes/pki/ca.crt"
#define KUBELET_CONFIG_PATH "/etc/kubernetes/kubelet/config.json"
#define CREDENTIAL_PROVIDER_DIRECTORY "/etc/eks/image-credential-provider"
#define CONTAINERD_CONFIG_PATH "/etc/containerd/config.toml"
#define CONTAINERD_SOCKET_PATH "/run/containerd/containerd.sock"

#define NODEADM_PATH "/usr/bin/nodeadm"
#define NODEADM_CACHE_PATH "/run/eks/nodeadm/config.json"
#define BOOTSTRAP_SCRIPT_PATH "/etc/eks/bootstrap.sh"
#define BOOTSTRAP_KUBELET_CONFIG_PATH "/etc/kubernetes/kubelet/kubelet-config.json"
#define UNIT_DIRECTORY "/etc/systemd/system"
#define BOOT_UNIT "gpuboot.service"
#define IMAGE_SERVICE_UNIT "gpuboot-images.service"
#define IMAGE_SERVICE_ENDPOINT "unix:///run/gpuboot-images/images.sock"
#define SCRIPTS_UNIT "cloud-final.service"
#define GPUBOOT_PATH "/usr/bin/gpuboot"
