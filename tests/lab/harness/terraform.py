"""The real OpenTofu, its providers and Packer, run where there is no route out."""
import json
import re
import shutil
import socket
import subprocess
from pathlib import Path

import botocore.session

from . import aws_judges, cache, upstream
from .network import Namespace
from .processes import PATH, Processes
from .waiting import wait_until

PACKAGES = ["opentofu=1.11", "packer=1.15", "terraform-provider-aws=6", "terraform-provider-cloudinit=2",
            "terraform-provider-null=3", "terraform-provider-time=0", "terraform-provider-tls=4"]
MOTO = ("127.0.0.1", 5000)
MOTO_URL = "http://{}:{}".format(*MOTO)


def available():
    return shutil.which("micromamba") and cache.architecture() == "amd64"


def programs():
    """A folder with tofu, packer, and a mirror of the providers."""
    def build(folder):
        (folder / "mirror").mkdir()
        with cache.conda_environment(*PACKAGES) as environment:
            for name in ("tofu", "packer"):
                shutil.move(environment / "bin" / name, folder)
            shutil.move(environment / "plugins/registry.terraform.io",
                        folder / "mirror/registry.opentofu.org")
    if not available():
        raise upstream.Absent("OpenTofu and Packer come from conda-forge, which takes micromamba on x86-64")
    return cache.entry("terraform", PACKAGES, build)


def eks_module(folder):
    """Copies terraform-aws-modules/eks there, with the one module that it takes from the registry."""
    for name, target in (("terraform-aws-eks", folder), ("terraform-aws-kms", folder / "modules/kms")):
        shutil.copytree(upstream.path(f"{name}/main.tf").parent, target, ignore=shutil.ignore_patterns(".*"))
    main = folder / "main.tf"
    main.write_text(re.sub(r'"terraform-aws-modules/kms/aws"\n.*', '"./modules/kms"', main.read_text()))


class Workstation:
    """A user's machine, on which AWS is moto once start_aws() has been called."""

    def __init__(self, home):
        self.programs = programs()
        self.namespace = Namespace()
        self.namespace.ip("link set lo up")
        self.processes = Processes()
        settings = Path(home, "tofurc")
        settings.write_text('provider_installation {\n  filesystem_mirror {\n'
                            f'    path = "{self.programs}/mirror"\n  }}\n}}\n')
        self.environment = {
            "PATH": PATH, "HOME": str(home), "TF_CLI_CONFIG_FILE": str(settings), "CHECKPOINT_DISABLE": "1",
            "TF_CLI_ARGS": "-no-color", "PACKER_NO_COLOR": "1", "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": MOTO_URL, "AWS_REGION": aws_judges.REGION, "AWS_MAX_ATTEMPTS": "1",
            "AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up"}

    def run(self, folder, program, *arguments, status=0, input="", network=None):
        """Gives what it printed. network can be the lab's, to reach a node."""
        with (network or self.namespace).inside():
            result = subprocess.run([self.programs / program, *map(str, arguments)], cwd=folder, input=input,
                                    env=self.environment, text=True, capture_output=True, timeout=900)
        assert result.returncode == status, result.stdout[-4000:] + result.stderr
        return result.stdout + (result.stderr if status else "")

    def open(self, folder, **files):
        """Writes each as NAME.tf, and readies the folder."""
        for name, text in files.items():
            (folder / f"{name}.tf").write_text(text)
        self.run(folder, "tofu", "init", "-input=false")

    def apply(self, folder, **files):
        """Gives the outputs."""
        self.open(folder, **files)
        self.run(folder, "tofu", "apply", "-auto-approve", "-input=false")
        state = json.loads((folder / "terraform.tfstate").read_text())
        return {name: each["value"] for name, each in state["outputs"].items()}

    def start_aws(self):
        def listens():
            with self.namespace.inside(), socket.socket() as probe:
                return probe.connect_ex(MOTO) == 0
        self.processes.start(
            self.namespace, [aws_judges.python(), "-I", "-m", "moto.server", "-H", MOTO[0], "-p", MOTO[1]],
            env={"PATH": PATH, "MOTO_IAM_LOAD_MANAGED_POLICIES": "true"}, stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL)
        wait_until(listens, "moto", 120)

    def aws(self, service, operation, **parameters):
        client = botocore.session.get_session().create_client(
            service, aws_judges.REGION, endpoint_url=MOTO_URL, aws_access_key_id="made-up",
            aws_secret_access_key="made-up")
        with self.namespace.inside():
            return getattr(client, operation)(**parameters)

    def close(self):
        self.processes.close()
        self.namespace.close()
