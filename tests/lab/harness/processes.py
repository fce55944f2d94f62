"""Programs that must not outlive the lab."""
import subprocess
from concurrent.futures import ThreadPoolExecutor

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Processes:
    def __init__(self):
        # The kernel's parent-death signal follows the parent thread, so one lasting thread starts
        # them all. They then die even if the lab is killed.
        self.parent = ThreadPoolExecutor(1)
        self.started = []

    def start(self, namespace, argv, **options):
        def start():
            with namespace.inside():
                return subprocess.Popen(
                    ["setpriv", "--pdeathsig=KILL", *map(str, argv)], start_new_session=True,
                    **{"stdin": subprocess.DEVNULL, "env": {"PATH": PATH}, **options})
        process = self.parent.submit(start).result()
        self.started.append(process)
        return process

    def close(self):
        for process in self.started:
            process.kill()
        for process in self.started:
            process.wait()
        self.parent.shutdown()
