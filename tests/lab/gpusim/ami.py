"""The driver as the EKS NVIDIA AMI carries it, with the units that race a first boot.

archive       one version, as dkms archives that a unit installs and the daemons then load
trees         two trees in /opt/nvidia, of which one is linked and then mounted over /usr
copied-trees  the same, but the tree is moved and copied into /usr, and the other is deleted

The units and their order are those of awslabs/amazon-eks-ami, templates/al2023/runtime/gpu.
"""
from . import elf, repositories, software

NEWER_TREE = "595.45.04"
UNITS = "etc/systemd/system"
DKMS_NAMES = {"nvidia": "proprietary", "nvidia-open": "open", "nvidia-open-grid": "grid"}
LOADERS = {"archive": "nvidia-kmod-load", "trees": "nvidia-setup", "copied-trees": "nvidia-setup"}
UPPER = "/var/lib/eks/nvidia"
FOLDERS = ["bin", "lib64", "share"]
# Amazon Linux's folder for libraries, which Debian's linker must be told of.
LIB64 = "usr/lib64"
RESOLVED = "ConditionPathExists=/opt/nvidia/current/.driver-flavor"
NOT_BY_HAND = ["RefuseManualStart=yes", "RefuseManualStop=yes"]
BEFORE_DAEMONS = "Before=nvidia-persistenced.service nvidia-fabricmanager.service"


def enabled(name, target="multi-user.target", folder=UNITS):
    return {f"{UNITS}/{target}.wants/{name}": software.Link(f"/{folder}/{name}")}


def oneshot(name, command, unit=(), service=("RemainAfterExit=yes",)):
    lines = ["[Unit]", *unit, "[Service]", "Type=oneshot", f"ExecStart={command}", *service,
             "[Install]", "WantedBy=multi-user.target", ""]
    return {f"{UNITS}/{name}.service": "\n".join(lines).encode()}


def job(name, *arguments, **options):
    return {**oneshot(name, *arguments, **options), **enabled(f"{name}.service")}


def loader(layout, name, unit, service):
    """Under another name, nothing in the unit says that it concerns NVIDIA."""
    script = {"etc/eks/load-driver": software.program(LOADERS[layout])}
    return {**script, **job(name or LOADERS[layout], "/etc/eks/load-driver",
                            [line for line in unit if not name or "nvidia" not in line]
                            + (["After=usr-bin.mount usr-lib64.mount usr-share.mount"] if name else []),
                            ["RemainAfterExit=yes", *service])}


def holders():
    """Both layouts have these, and each can load or hold the driver."""
    modules = "/lib/modules/%v/modules.dep"
    return {
        **oneshot("set-nvidia-clocks", "/usr/bin/nvidia-smi",
                  ["After=nvidia-persistenced.service", "Requires=nvidia-persistenced.service"]),
        **job("nvidia-cdi-refresh", "/usr/bin/nvidia-smi -L",
              ["ConditionPathExists=/usr/bin/nvidia-smi", "StartLimitBurst=5",
               "StartLimitIntervalSec=10s"],
              [f"ExecCondition=/usr/bin/grep -q /nvidia.ko {modules}", "Restart=on-failure",
               "RestartSec=1s"]),
        f"{UNITS}/nvidia-cdi-refresh.path": f"[Path]\nPathChanged={modules}\n".encode(),
        **enabled("nvidia-cdi-refresh.path"),
        f"{software.MODULE_FOLDER}/extra/efa_nv_peermem.ko": software.efa_module()}


def user_space(version, library_folder):
    """Every x86 build runs the GRID installer too, so gridd is there whichever modules run."""
    return {**software.user_space(version, library_folder), **software.fabric_manager(version),
            **software.persistenced(version), **software.daemon("nvidia-gridd", version)}


def archive(version, loader_name):
    files = {**user_space(version, software.LIBRARY_FOLDER),
             "usr/bin/kmod-util": software.program("kmod-util"),
             "usr/bin/nvidia-uninstall": software.program("nvidia-uninstall"),
             **loader("archive", loader_name, [BEFORE_DAEMONS], []),
             **enabled("set-nvidia-clocks.service")}
    for daemon in ("persistenced", "fabricmanager"):
        files |= enabled(f"nvidia-{daemon}.service", folder="usr/lib/systemd/system")
    for name, flavour in DKMS_NAMES.items():
        files[f"var/lib/dkms-archive/{name}/{name}-{version}-kernel{software.KERNEL}.dkms.tar.gz"] = (
            repositories.tar(software.modules(version, flavour), "w:gz"))
    return files


def tree(name, version):
    files = {**user_space(version, LIB64), ".version": f"{version}\n".encode(), f".tree-{name}": b"",
             f"usr/share/nvidia/{version}": b""}
    for flavour in DKMS_NAMES.values():
        files |= {f"flavors/{flavour}/lib/modules/{software.KERNEL}/extra/{module}": data
                  for module, data in software.modules(version, flavour).items()}
    files[f"flavors/open/lib/modules/{software.KERNEL}/extra/gdrdrv.ko"] = elf.kernel_module(
        name="gdrdrv", depends="nvidia", license="MIT")
    return {f"opt/nvidia/{name}/{path}": content for path, content in files.items()}


def overlay(folder):
    lines = ["[Unit]", f"Description=NVIDIA driver overlay for /usr/{folder}",
             "DefaultDependencies=no", "After=local-fs.target nvidia-driver-resolve.service",
             "Wants=nvidia-driver-resolve.service", RESOLVED, *NOT_BY_HAND,
             "[Mount]", "What=overlay", f"Where=/usr/{folder}", "Type=overlay",
             f"Options=lowerdir=/opt/nvidia/current/usr/{folder}:/usr/{folder},"
             f"upperdir={UPPER}/{folder}/upper,workdir={UPPER}/{folder}/work", ""]
    return {f"{UNITS}/usr-{folder}.mount": "\n".join(lines).encode(),
            **enabled(f"usr-{folder}.mount", "local-fs.target")}


def copy(folder):
    mark = f"/opt/nvidia/current/.usr-{folder}-copied"
    return job(f"nvidia-usr-copy@{folder}", f"cp -a /opt/nvidia/current/usr/{folder} /usr",
               ["DefaultDependencies=no", "After=nvidia-driver-resolve.service", RESOLVED,
                f"ConditionPathExists=!{mark}", *NOT_BY_HAND],
               ["RemainAfterExit=yes", f"ExecStartPost=touch {mark}"])


def trees(layout, version, loader_name):
    expose = overlay if layout == "trees" else copy
    exposed = "After=" + " ".join(f"usr-{each}.mount" if layout == "trees"
                                  else f"nvidia-usr-copy@{each}.service" for each in FOLDERS)
    retries = ["StartLimitBurst=5", "StartLimitIntervalSec=infinity"]
    files = {
        **tree("lts", version), **tree("pb", NEWER_TREE),
        "etc/ld.so.conf.d/lib64.conf": f"/{LIB64}\n".encode(),
        **job("nvidia-driver-resolve", f"/opt/gpusim/run nvidia-driver-resolve {layout}",
              ["DefaultDependencies=no", "After=local-fs.target", RESOLVED.replace("=", "=!"),
               *NOT_BY_HAND]),
        **job("nvidia-ldcache-update", "/sbin/ldconfig", [exposed, RESOLVED, *NOT_BY_HAND]),
        **loader(layout, loader_name, [exposed, BEFORE_DAEMONS, RESOLVED, *NOT_BY_HAND, *retries],
                 # The real pause is 5 seconds.
                 ["Restart=on-failure", "RestartSec=1s"])}
    for folder in FOLDERS:
        files |= expose(folder)
    return files


def ami_files(layout, version, loader_name):
    carried = (archive(version, loader_name) if layout == "archive"
               else trees(layout, version, loader_name))
    return {**software.build_tools(), **software.kernel_headers(), **holders(), **carried}


def add_upper_folders(node):
    """The node's root is an overlay, which cannot hold another's changes."""
    for folder in FOLDERS:
        for part in ("upper", "work"):
            (node.folder / "usr-changes" / folder / part).mkdir(parents=True)
    node.add_mount(node.folder / "usr-changes", UPPER, writable=True)
