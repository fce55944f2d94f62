"""A machine made of namespaces: its disk, its power switch and a way in."""
import json
import os
import shlex
import shutil
import stat
import subprocess
import sys
from pathlib import Path

from . import cgroups, imds
from .console import Console
from .processes import PATH
from .waiting import TIMEOUT_S, wait_until

ENVIRONMENT = {"PATH": PATH, "HOME": "/root", "AWS_EC2_METADATA_SERVICE_ENDPOINT": imds.ENDPOINT}
# Everything in a machine runs as real root on the host's kernel, so it goes without these.
CONFINED = ["/usr/bin/setpriv", "--bounding-set=-sys_boot,-sys_module,-sys_time,-sys_rawio,-syslog"]
# An overlay cannot hold containers' overlays, so these are plain folders of the host's.
VOLUMES = ("/var/lib/containerd", "/var/lib/kubelet")


class Machine:
    def __init__(self, lab, folder, ip, mac):
        self.lab = lab
        self.folder = folder
        self.addresses = (ip, mac)
        self.port = f"port{ip.rpartition('.')[2]}"
        self.upper = folder / "upper"
        self.scratch = folder / "scratch"
        self.layers = []
        self.mounts = []
        self.devices = {}
        self.before_boot = []
        self.uptime_s = 0
        self.launcher = self.pid = self.namespace = None
        self.cgroups = []
        self.serial = Console()
        for each in (self.upper, self.scratch):
            each.mkdir(parents=True)
        for volume in VOLUMES:
            (folder / Path(volume).name).mkdir()
            self.add_mount(folder / Path(volume).name, volume, writable=True)

    def add_layer(self, folder):
        """Lays a folder over the earlier layers."""
        self.layers.insert(0, Path(folder))

    def add_mount(self, source, target, writable=False):
        self.mounts.append((str(source), str(target), writable))

    def add_device(self, path, major, minor):
        self.devices[str(path)] = (major, minor)

    def roots(self):
        """The folders that make up the machine's tree, topmost first."""
        return [Path(f"/proc/{self.pid}/root")] if self.pid else [self.upper, *self.layers]

    def find(self, relative):
        for volume in () if self.pid else VOLUMES:
            if Path("/", relative).is_relative_to(volume):
                return self.folder / Path("/", relative).relative_to(Path(volume).parent)
        places = [root / relative for root in self.roots()]
        return next(filter(os.path.lexists, places), places[0])

    def resolve(self, path, follow_last=True):
        """Follows links as the machine would. The host's kernel would follow them out of it."""
        resolved, parts = Path(), list(Path(path).parts[1:])
        while parts:
            part = parts.pop(0)
            if part in ("/", ".."):
                resolved = Path() if part == "/" else resolved.parent
            elif (parts or follow_last) and self.find(resolved / part).is_symlink():
                parts[:0] = self.find(resolved / part).readlink().parts
            else:
                resolved /= part
        return resolved

    def path(self, path):
        """Where the host can read one of the machine's files."""
        return self.find(self.resolve(path))

    def clear_place(self, path, follow_last=True):
        """Where the host can create one of the machine's files, with its folders made."""
        relative = self.resolve(path, follow_last)
        place = self.find(relative)
        if self.pid or not any(map(place.is_relative_to, self.roots())):
            place.parent.mkdir(parents=True, exist_ok=True)
            return place
        for folder in reversed(relative.parents):
            below = self.find(folder)
            (self.upper / folder).mkdir(exist_ok=True)
            shutil.copymode(below, self.upper / folder)
        (self.upper / relative).unlink(missing_ok=True)
        return self.upper / relative

    def exists(self, path):
        place = self.path(path)
        is_whiteout = place.is_char_device() and place.stat().st_rdev == 0
        return place.exists() and not is_whiteout

    def read(self, path):
        return self.path(path).read_text()

    def write(self, path, content, mode=0o644):
        place = self.clear_place(path)
        place.write_bytes(content.encode() if isinstance(content, str) else content)
        place.chmod(mode)

    def symlink(self, path, target):
        place = self.clear_place(path, follow_last=False)
        place.unlink(missing_ok=True)
        place.symlink_to(target)

    def remove(self, path):
        """Removes a file or a link."""
        place = self.clear_place(path, follow_last=False)
        place.unlink(missing_ok=True)
        if not self.pid and os.path.lexists(self.find(self.resolve(path, follow_last=False))):
            os.mknod(place, stat.S_IFCHR, 0)

    def copy(self, source, path):
        """Copies in a file, or merges in a tree."""
        source = Path(source)
        if not source.is_dir():
            return self.write(path, source.read_bytes(), 0o755 if source.stat().st_mode & 1 << 6 else 0o644)
        for child in source.iterdir():
            if child.is_symlink():
                self.symlink(Path(path, child.name), child.readlink())
            else:
                self.copy(child, Path(path, child.name))

    def launch(self, argv):
        assert not self.launcher, "the machine is already running"
        self.namespace = self.lab.network.plug(self.port, *self.addresses)
        self.cgroups = self.lab.new_cgroups()
        # A volatile overlay never syncs, and leaves a mark against being mounted again.
        work = self.folder / "work"
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir()
        description = {
            "root": str(self.folder / "root"), "console": self.serial.path,
            "overlay": f"lowerdir={':'.join(map(str, self.layers))},upperdir={self.upper},"
                       f"workdir={work},index=off,metacopy=off,volatile",
            "cgroups": list(map(str, self.cgroups)), "devices": self.devices, "mounts": self.mounts,
            "hierarchies": {folder: options for folder, options, _ in cgroups.memberships()},
            "uptime_s": self.uptime_s,
            "argv": [*CONFINED, *map(str, argv)], "environment": {**ENVIRONMENT, "container": "lab"}}
        with open(self.folder / "launcher.log", "w") as log:
            self.launcher = self.lab.processes.start(
                self.namespace, [sys.executable, "-BS", Path(__file__).with_name("launcher.py"),
                                 json.dumps(description)], stdout=subprocess.PIPE, stderr=log)

    def launcher_log(self):
        return (self.folder / "launcher.log").read_text()

    def bake(self, argv):
        """Runs one program on the stopped machine's disk, as the build of an image would."""
        self.launch(argv)
        try:
            status = self.launcher.wait(TIMEOUT_S)
        finally:
            self.stop()
        assert status == 0, f"{argv} exited with {status}:\n{self.launcher_log()}"
        return self.launcher_log()

    def boot(self):
        for prepare in self.before_boot:
            prepare(self)
        self.launch(["/sbin/init"])
        pid = self.launcher.stdout.readline().strip().decode()

        def has_systemd():
            assert self.launcher.poll() is None, self.launcher_log() + self.console()
            # Until it changes root, the first process still sees the host's files.
            return (Path(f"/proc/{pid}/comm").read_text() == "systemd\n"
                    and Path(f"/proc/{pid}/root/run/dbus/system_bus_socket").exists())
        assert pid, self.launcher_log()
        wait_until(has_systemd, "systemd to start", interval=0.02)
        self.pid = int(pid)
        return self

    def stop(self):
        """Pulls the plug."""
        if not self.launcher:
            return
        self.launcher.kill()
        self.launcher.communicate()
        self.launcher = self.pid = None
        cgroups.remove(self.cgroups)
        self.lab.network.unplug(self.port, self.namespace)

    def reboot(self):
        self.stop()
        return self.boot()

    def destroy(self):
        self.stop()
        self.serial.close()
        shutil.rmtree(self.folder)

    def entering(self, command):
        assert self.pid and self.launcher.poll() is None, "the machine is not running"
        argv = ["bash", "-c", command] if isinstance(command, str) else map(str, command)
        return ["nsenter", "--all", f"--target={self.pid}", *CONFINED, *argv]

    def start(self, command, **options):
        """Gives a Popen. The command ends with the machine at the latest."""
        return subprocess.Popen(self.entering(command), env=ENVIRONMENT, **{"text": True, **options})

    def run(self, command, check=True, input="", timeout=TIMEOUT_S):
        """command is a line of shell or an argv."""
        result = subprocess.run(self.entering(command), env=ENVIRONMENT, input=input, text=True,
                                errors="replace", capture_output=True, timeout=timeout)
        line = command if isinstance(command, str) else shlex.join(map(str, command))
        assert not check or result.returncode == 0, (
            f"`{line}` exited with {result.returncode}:\n{result.stdout}{result.stderr}")
        return result

    def output(self, command, **options):
        return self.run(command, **options).stdout.strip()

    def console(self):
        """What every boot so far has written to the serial console."""
        return self.serial.text()

    def wait_console(self, text, timeout=TIMEOUT_S):
        """Gives the first whole line that has text in it."""
        return wait_until(
            lambda: next((line for line in self.console().split("\n")[:-1] if text in line), None),
            f"{text!r} on the console", timeout)

    def journal(self, unit=None):
        """This boot's."""
        return self.output(["journalctl", "--boot", "--quiet", "--output=short-monotonic",
                            "--no-hostname", *([f"--unit={unit}"] if unit else [])])
