gpuboot-generate(1)

# NAME

gpuboot-generate - write userData, a Karpenter pool, a node group or cluster objects

# SYNOPSIS

*gpuboot generate* _KIND_ [_options_] _FILE_

# DESCRIPTION

_FILE_ is a GpuNode or any userData that gpuboot boots, or *-*. Its documents
become one, and its scripts are kept. Most options stand for a field of the
document's pool section, and beat that field. Without *--url* the result is for
an AMI that has gpuboot.

It needs no root and opens no socket. After an error it prints nothing to
standard output, and exits with 2.

# KINDS

*userdata*
	MIME userData, which survives the merges of Karpenter and of a managed node
	group.

*karpenter* [*--api-version* v1 | v1beta1]
	A NodePool, an EC2NodeClass and, for shared GPUs, NodeOverlays. If _FILE_ has
	such objects, they come back with only what gpuboot needs and what the options
	say changed, and standard error lists each change.

*launch-template* [*--format* json | group | warm-pool | cloudformation]
	The input of create-launch-template; of create-auto-scaling-group or
	create-nodegroup; of put-warm-pool; or all of them as one stack.

*terraform* [*--format* module | launch-template]
	A managed node group for the module terraform-aws-modules/eks, or an
	aws_launch_template.

*eksctl* [*--region* _REGION_]
	A ClusterConfig with one node group. Create it with eksctl's
	option --install-nvidia-plugin=false.

*device-plugin* [*--format* both | config-map | values]
	The ConfigMap and the Helm values of NVIDIA's device plugin.

*cluster*
	What an administrator applies once to the cluster: the RuntimeClass nvidia,
	for pods that set runtimeClassName, and with devicePlugin: dra the
	DeviceClasses. _FILE_ needs a gpu section, but no cluster name. Of the
	options it takes only those of *gpuboot check*.

# OPTIONS

*--instance-type* _TYPE_
	May be repeated, or list several between commas. The document is checked
	against each.

*--url* _URL_, *--sha256* _HEX_
	Take a stock AMI over, with gpuboot's tarball from the web or from S3.

*--name* _NAME_
	The pool's name. The default is gpu. Of several pools or classes in _FILE_ it
	picks one.

*--cluster* _NAME_, *--kubelet-version* _VERSION_, *--containerd-version* _VERSION_, *--facts* _FILE_
	As for *gpuboot check*. The kubelet's version also picks a launch template's
	stock AMI.

## For karpenter, launch-template, terraform and eksctl

*--ami* _AMI_
	An id, an SSM parameter's path, al2023@VERSION, or for Karpenter and Terraform
	a name. Ubuntu's EKS AMI is refused, since its kubelet is a snap.

*--capacity-type* on-demand | spot | any | reserved | capacity-block
	Only Karpenter takes any.

*--capacity-reservation* _ID_
	For reserved and capacity-block. Karpenter also takes a tag as KEY=VALUE.

*--efa*, *--placement-group* _NAME_
	Attach every EFA interface that the type can have, and launch into this group.

*--tag* _KEY=VALUE_
	Of the instances and their volumes. It may be repeated.

*--role* _ROLE_, *--instance-profile* _PROFILE_
	By name or ARN.

*--subnet* _SUBNET_, *--security-group* _GROUP_
	An id, or for Karpenter a tag as KEY=VALUE. Each may be repeated.

*--volume-size* _SIZE_, *--volume-iops* _N_, *--volume-throughput* _N_
	Of the encrypted gp3 root volume: 100Gi, 3000 and 500 MiB/s by default.

*--volume-device* _PATH_, *--volume-kms-key* _KEY_
	The AMI's root device, and a key other than the account's own for EBS.

## For karpenter

*--cpu-limit* _N_
	The most vCPUs in the pool. The default is 1000.

*--expire-after* _TIME_
	A node's longest life, or Never. The default is 720h.

*--consolidation* _POLICY_, *--consolidate-after* _TIME_
	WhenEmpty or WhenEmptyOrUnderutilized, and how long such a node is kept. The
	defaults are WhenEmpty and 5m.

## For launch-template, terraform and eksctl

*--min-size* _N_, *--max-size* _N_
	The group's fewest and most nodes: 0 and 10 by default.

*--warm-pool* _N_
	Keep _N_ instances prepared and stopped. This adds a lifecycle hook. Only
	launch-template takes it.

*--managed*
	Write for an EKS managed node group.

# EXAMPLES

```
gpuboot generate karpenter --instance-type g5.xlarge --capacity-type spot node.yaml
gpuboot generate launch-template --format cloudformation --managed node.yaml
gpuboot generate cluster node.yaml | kubectl apply -f -
```

# SEE ALSO

*gpuboot*(1)
