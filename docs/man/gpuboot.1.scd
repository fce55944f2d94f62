gpuboot(1)

# NAME

gpuboot - turn a fresh EC2 GPU instance into a working EKS node

# SYNOPSIS

*gpuboot* _COMMAND_ [_options_]

*gpuboot* *--version*

# DESCRIPTION

gpuboot installs and checks the NVIDIA driver and container toolkit, pulls
images while the node joins its cluster, and advertises the GPUs to the kubelet. It
reads a GpuNode, or the userData of nodeadm or bootstrap.sh, and takes those
programs' arguments when it is called by their names.

Each command takes *--help*. Results go to standard output, and all else to
standard error.

# BEFORE LAUNCH

These need no root and open no socket. _FILE_ may be *-*.

*check* [*--json*] [*--strict*] [_FACTS_] _FILE_...
	Validate userData, or the EC2NodeClasses or launch templates that hold it, and
	print each value in force with its origin. Each finding starts with
	_FILE_:_LINE_:. With *--strict* a warning too gives the exit status 2.

*render* *--root* _DIR_ [_FACTS_] _FILE_
	Write under _DIR_ the files that *init* would write.

*convert* [_FACTS_] _FILE_
	Rewrite any supported userData as one GpuNode.

*generate* _KIND_ [_options_] _FILE_
	Write what launches the nodes. See *gpuboot-generate*(1).

*schema*
	Print the JSON Schema of a GpuNode, which describes every field.

_FACTS_ are *--instance-type* _TYPE_, *--kubelet-version* _VERSION_,
*--containerd-version* _VERSION_ and *--facts* _FILE_, a YAML mapping with keys
such as region, zone and nodeName. One that is left out takes the newest version
known, or an example value. *--cluster* _NAME_ names the cluster for userData to
which a managed node group adds the name.

# FOR A CLUSTER

*accept* [*--yes*] [*--keep*] [*--context* _NAME_] [*--image* _IMAGE_] [*--timeout* _TIME_] [_FACTS_] _FILE_
	Have Karpenter launch one node from _FILE_, check it with pods, and remove it.
	It runs kubectl, and asks first unless it is given *--yes*. *--keep* leaves the
	node. _IMAGE_ has a shell and a command that tests CUDA. _TIME_ limits each wait,
	and is 15m by default. It takes the options of *gpuboot-generate*(1) that
	describe an instance, such as --url, --ami and --role.

*fleet* [*--json* | *--svg*] [_FILE_]
	Read what "kubectl get nodes -o json" prints, from _FILE_ or standard input. Show
	each step's median and tail, the slowest nodes, and those that are not ready.

# ON A NODE

These change the machine. Do not run them on a workstation.

*install* [*--no-start*] [*--root* _DIR_]
	Put the units in place, take over from nodeadm and queue the boot. With
	*--no-start* the boot waits for the next start, as the bake of an AMI wants. With
	*--root* it installs into the file system under _DIR_.

*uninstall* [*--root* _DIR_]
	Give the node back to nodeadm, stop MPS and the image service, and take
	gpuboot's condition and labels off the Node. The driver, images and models stay.

*restore-toolkit*
	Undo gpuboot's change to the container toolkit's config, so that any pod can
	ask for GPUs in NVIDIA_VISIBLE_DEVICES. The next *init* makes the change again.

*init* [*--config* _SOURCE_]... [*--after-scripts*]
	Bring the node up, and return when it is ready. A second run changes nothing.
	_SOURCE_ is imds://user-data, a file or a directory, and is saved for later boots.
	*--after-scripts* first lets cloud-init run the userData's scripts.

	After an edit in _/etc/gpuboot/config.d_ it applies each changed field, or
	names it with the reason why it cannot, and then exits with 1.

*prepare* [*--config* _SOURCE_]... [*--instance-type* _TYPE_]
	Install the driver, the toolkit and CUDA and fetch the images and models,
	without joining. It needs no GPU if it is told the type that the AMI is for.

*serve*
	Advertise the GPUs, watch their health and keep the Node's condition. *init*
	starts it as gpuboot-serve.service. Stopping that unit sets the condition to
	False; restarting it does not.

*pull* [*--address* _SOCKET_] [*--hosts-dir* _DIR_] _IMAGE_...
	Pull images into containerd as a boot does, and pin them. The options replace
	the socket and the directory of hosts.toml files in containerd's config.

*fetch* [*--include* _GLOB_]... [*--exclude* _GLOB_]... _SOURCE_ _DIR_
	Fetch a model from s3://_BUCKET_/_PREFIX_/ or hf://_ORG_/_NAME_[@_REVISION_], as a
	boot does. _DIR_ appears once every file has been checked. It needs no root, and
	reads the usual AWS variables, HF_TOKEN and HF_ENDPOINT.

These only read.

*status* [*--json* | *--svg*] [*--wait*]
	Show the boot's timeline, and the reason and message of the Node's condition
	GpuNodeReady, which *--json* has as _reason_ and _message_. Exit with 0 only
	if the node is ready now: a fault after the boot gives 1. *--wait* first waits
	until the node is ready or has failed.

*doctor* [*--json*] [*--bundle* _FILE_]
	Find why the node is not ready, and say how to fix it. *--bundle* also packs
	the logs and files, without secrets, as a .tar.gz.

*gpu-probe* [*--depth* quick|deep] [*--strict*] [*--ignore-xid* _N_] [*--json*] [_PCI-ADDRESS_...]
	Check the GPUs as a boot does, change no setting, and print what was
	measured. *--set-up*, *--for-mps* and *--after-mps* are for *init*, and do
	change settings.

*token* *--cluster-name* _NAME_ *--region* _REGION_
	Print the kubelet's ExecCredential for EKS.

*credential-provider*
	Answer the kubelet's request on standard input with credentials for ECR.

# EXIT STATUS

0 when done, 1 on a failure, and 2 on invalid input or usage.

# FILES

_/etc/eks/nodeadm.d_, _/etc/gpuboot/config.d_
	Documents that are merged after the userData.

_/run/gpuboot_
	This boot's plan, timeline and metrics.

_/run/gpuboot-images/images.sock_
	The kubelet's image service, with podPulls: gpuboot. Its unit is
	gpuboot-images.service.

_/var/lib/gpuboot_
	What lasts across the boots of one instance.

_/var/lib/gpuboot-models_
	The models, unless they are on the local disks or in modelDirectory.
	gpuboot-models.service fetches them.

_/dev/console_
	Gets "gpuboot: FAILED step: cause; fix" when a node cannot come up, and
	"gpuboot: FAILED serve: cause; fix" when it fails later.

# ENVIRONMENT

AWS_EC2_METADATA_SERVICE_ENDPOINT, AWS_ENDPOINT_URL, AWS_REGION and
AWS_ACCESS_KEY_ID with its secret mean what they mean to AWS's SDKs. HTTPS_PROXY
and NO_PROXY hold for everything but the metadata service.

# EXAMPLES

Check userData before a launch, and see where a node's boot went:

```
gpuboot check --instance-type g4dn.xlarge node.yaml
gpuboot status --wait
```

# SEE ALSO

*gpuboot-generate*(1), and the manual in _share/doc/gpuboot_.
