"""GPUs with a loaded driver and no node, for the commands that only look."""
import json
import subprocess

from . import software
from .board import Board
from .guest.state import CUDA_OF_BRANCH

# The command sees the board's sysfs and /dev, an empty /run, and no network.
ENTER = """set -e
mount --bind /dev/null "$GPUSIM_DIR/dev/null"
mount --bind "$GPUSIM_DIR/boot/kmsg" "$GPUSIM_DIR/dev/kmsg"
mount --rbind "$GPUSIM_DIR/dev" /dev
mount --bind "$GPUSIM_DIR/boot/sys" /sys
mount -t tmpfs run /run
exec "$@"
"""


class Rig(Board):
    def __init__(self, folder, instance_type, faults=(), efas=0, driver="595.45.04"):
        super().__init__(folder, instance_type, faults, efas)
        self.power_on()
        hardware = json.loads((folder / "boot/hardware.json").read_text())
        cuda = CUDA_OF_BRANCH[int(driver.partition(".")[0])]
        software.write_tree(folder, {
            **software.compute(driver, "lib"),
            "boot/driver.json": json.dumps({**hardware, "version": driver, "cuda_version": cuda}).encode(),
            "boot/sys/class/dmi/id/product_name": f"{instance_type}\n".encode(),
            **dict.fromkeys(["boot/fabric-ready", "boot/links-trained", "boot/sys/module/nvidia_uvm/refcnt",
                             "dev/null", "dev/kmsg", "dev/nvidia-uvm",
                             *(f"dev/infiniband/uverbs{number}" for number in range(efas))], b"")})

    def drive(self, uuids):
        """Gives the loaded driver these GPUs in place of the board's."""
        path = self.folder / "boot/driver.json"
        gpus = [{"uuid": uuid, "position": position, "bus": position, "slot": 0, "minor": position}
                for position, uuid in enumerate(uuids)]
        path.write_text(json.dumps({**json.loads(path.read_text()), "gpus": gpus}))
        # NVIDIA's mock NVML hides a GPU that has no node while another has one. Left to the
        # simulator's CUDA, they would come one by one while other processes start.
        software.write_tree(self.folder, {f"dev/nvidia{gpu['minor']}": b"" for gpu in gpus})

    def run(self, *argv, **environment):
        return subprocess.run(
            ["unshare", "--mount", "--net", "sh", "-c", ENTER, "sh", *argv], capture_output=True, text=True,
            timeout=300, env={"PATH": "/usr/bin:/bin", "GPUSIM_DIR": self.folder,
                              "LD_LIBRARY_PATH": self.folder / "lib", **environment})
