"""Runs or checks each example in the README, the manual, the man pages and --help.

A shell example runs with almost nothing on its PATH. gpuboot's offline commands are real. Every
other command is recorded, and then judged by the function for its program.
"""
import fnmatch
import json
import re
import shutil
import subprocess
import textwrap
from pathlib import Path

import botocore.session
import botocore.validate
import pytest
import yaml
from botocore import xform_name

from gpusim import READY_DRIVER
from harness import gpu_node, mime
from harness.eksctl import NodeGroup

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", ROOT / "cloud-init/README.md", *sorted(ROOT.glob("docs/*.md")),
         *sorted(ROOT.glob("docs/man/*.scd"))]
REAL_PROGRAMS = ["cat", "cut", "sha256sum"]
OFFLINE = "check|render|convert|generate|schema|--version"
# test_bundle.py and test_release.py run these on a real bundle and real signatures.
RUN_ELSEWHERE = ("aws s3 ls --recursive", "gpg --import")
RECORD = 'printf "%s\\0" "$@" >"$calls"; cat >"$calls.input"'
PRELUDE = f"""
set -eo pipefail
record() {{ local calls=$CALLS/$BASHPID-$RANDOM; {RECORD}; }}
command_not_found_handle() {{ record "$@"; }}
gpuboot() {{ case $1 in {OFFLINE}) "$GPUBOOT" "$@" ;; *) record gpuboot "$@" ;; esac; }}
build/gpuboot() {{ gpuboot "$@"; }}
sudo() {{ case $1 in *gpuboot) gpuboot "${{@:2}}" ;; *) record "$@" ;; esac; }}
"""


def blocks(*languages, but=()):
    return [pytest.param(textwrap.dedent(match[2]), id=f"{page.name}-{number}")
            for page in PAGES
            for number, match in enumerate(re.finditer(r"^ *```(\w*)\n(.*?)^ *```$", page.read_text(),
                                                       re.M | re.S))
            if (match[1] or ("sh" if page.suffix == ".scd" else "")) in languages
            and not match[2].startswith(but)]


def output_of(*argv, **options):
    result = subprocess.run(argv, text=True, capture_output=True, **options)
    assert result.returncode == 0, f"{argv}: {result.stdout}{result.stderr}"
    return result.stdout


class Judge:
    """A method for each program that an example may name. Each takes that program's arguments."""

    def __init__(self, lab, folder, packages):
        self.lab, self.folder, self.packages = lab, folder, packages

    def judge(self, argv, input):
        self.input = input
        if "=" in argv[0]:
            readers = [*ROOT.glob("tests/lab/harness/*.py"), ROOT / "tests/system/life.py"]
            assert any(f'"{argv[0].partition("=")[0]}"' in path.read_text() for path in readers)
            return self.judge(argv[1:], input)
        if "/" in argv[0]:
            return self.script(ROOT / argv[0], argv[1:])
        getattr(self, argv[0].replace("-", "_"))(argv[1:])

    def script(self, path, arguments):
        """One of the repository's own, which must know each option."""
        assert path.is_file() and path.stat().st_mode & 0o100
        text = "".join(each.read_text() for each in [path, *path.parent.glob("*.py")]
                       if not each.name.startswith("test_"))
        for word in arguments:
            if word.startswith("--"):
                assert word in text
            elif word.startswith("tests/"):
                assert (ROOT / word).exists()

    def gpuboot(self, arguments):
        """--help ends the command, once all before it has been accepted."""
        assert "Usage:" in output_of(self.lab.gpuboot, *arguments, "--help")

    def kubectl(self, arguments):
        if arguments[0] != "apply":
            return self.lab.kubectl(*arguments)
        name = arguments[arguments.index("-f") + 1]
        text = self.input if name == "-" else (self.folder / name).read_text()
        # test_karpenter.py has the CRDs for the others.
        objects = list(yaml.safe_load_all(text))
        assert objects and all(each["kind"] for each in objects)
        for each in (each for each in objects if "karpenter" not in each["apiVersion"]):
            self.lab.kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-",
                             input=json.dumps(each))

    def aws(self, arguments):
        service, command, *rest = arguments
        options = dict(zip(rest, [*rest[1:], None]))
        if (service, command) in (("s3", "cp"), ("cloudformation", "deploy")):
            assert (self.folder / options.get("--template-file", rest[0])).is_file()
            return
        model = botocore.session.get_session().get_service_model(service)
        name, = (name for name in model.operation_names if xform_name(name, "-") == command)
        shape = model.operation_model(name).input_shape
        known = {f"--{xform_name(member, '-')}" for member in shape.members}
        assert {word for word in rest if word.startswith("--")} <= known | {"--output", "--cli-input-json"}
        if "--cli-input-json" in options:
            path = self.folder / options["--cli-input-json"].removeprefix("file://")
            botocore.validate.validate_parameters(json.loads(path.read_text()), shape)

    def eksctl(self, arguments):
        verb, noun, *rest = arguments
        known = {"create": {"--config-file", "--install-nvidia-plugin=false"},
                 "delete": {"--cluster", "--region", "--name"}}
        assert noun == "nodegroup" and {word for word in rest if word.startswith("--")} == known[verb]
        if verb == "create":
            NodeGroup((self.folder / rest[rest.index("--config-file") + 1]).read_text())

    def docker(self, arguments):
        """test_packages.py runs the image itself."""
        if arguments[:2] == ["load", "--input"]:
            assert (self.folder / arguments[2]).is_file()
            return
        image = output_of(self.lab.gpuboot, "--version").strip().replace(" ", ":")
        assert arguments[:5] == ["run", "--rm", "--volume", f"{self.folder}:/work:ro", image]
        output_of(self.lab.gpuboot, *arguments[5:], cwd=self.folder)

    def helm(self, arguments):
        assert "affinity" in yaml.safe_load((self.folder / arguments[-1]).read_text())

    def terraform(self, arguments):
        assert arguments == ["apply"]

    def packer(self, arguments):
        """A build gives each variable that has no default, and no other than the template's."""
        verb, *rest, template = arguments
        variables = dict(re.findall(r'(?ms)^variable "(\w+)" (.*?)^}', (self.folder / template).read_text()))
        given = dict(word.split("=") for word in rest if word != "-var")
        needed = {name for name, body in variables.items() if not re.search(r"default +=", body)}
        assert (verb, rest) == ("init", []) or verb == "build" and needed <= set(given) <= set(variables)
        assert all((self.folder / given[name]).is_file() for name in ("package", "document") if given)

    def cmake(self, arguments):
        known = output_of("cmake", "--help") + subprocess.run(
            ["cmake", "--install"], text=True, capture_output=True).stderr
        assert all(word[:2 if word[1] != "-" else None] in known for word in arguments if word[0] == "-")

    def apt_get(self, arguments):
        """A package file has the name of one that is built."""
        files = [Path(word).name for word in arguments if "gpuboot" in word]
        assert files and all(fnmatch.filter(self.packages, name) for name in files)

    dnf = tar = apt_get

    def grep(self, arguments):
        assert arguments[0] in (ROOT / "agent/base/log.c").read_text()


@pytest.fixture
def run_example(lab, tmp_path, packages):
    folder, calls, programs = (tmp_path / name for name in ("work", "calls", "bin"))
    shutil.copytree(ROOT / "cloud-init", folder)
    shutil.copytree(packages, folder / "build/packages")
    example = (ROOT / "cloud-init/example.yaml").read_text()
    for name in ("node.yaml", "user-data.yaml", "gpunode.yaml"):
        (folder / name).write_text(example)
    (folder / "user-data.mime").write_text(mime("#!/bin/sh\necho hello\n", example))
    in_use = (ROOT / "tests/field-cases/pool-in-use.yaml").read_text()
    (folder / "pool.yaml").write_text(in_use.rpartition("---\n")[0])
    calls.mkdir()
    programs.mkdir()
    for name in REAL_PROGRAMS:
        (programs / name).symlink_to(shutil.which(name))

    def run(text):
        scripts = "".join(f'{name}() {{ record {name} "$@"; }}\n'
                          for name in set(re.findall(r"^(?:agent|tests)/\S+", text, re.M)))
        with lab.network.inside():
            output_of(shutil.which("bash"), "-c", PRELUDE + scripts + text, cwd=folder, input="",
                      env={"PATH": programs, "CALLS": calls, "GPUBOOT": lab.gpuboot})
        judge = Judge(lab, folder, {path.name for path in packages.iterdir()})
        for call in calls.glob("*.input"):
            judge.judge(call.with_suffix("").read_text().split("\0")[:-1], call.read_text())
        shutil.rmtree(calls)
        calls.mkdir()
    return run


def test_every_block_is_of_a_kind_that_is_checked():
    fences = sum(page.read_text().count("```") for page in PAGES)
    # test_new_step.py builds these.
    in_c = [block for block in blocks("c") if block.id.startswith("contributing.md")]
    # test_terraform.py gives these to the module.
    in_hcl = [block for block in blocks("hcl") if block.id.startswith("terraform.md")]
    assert len(blocks("sh", "console", "yaml", "text", "python") + in_c + in_hcl) * 2 == fences


@pytest.mark.parametrize("text", blocks("sh", but=RUN_ELSEWHERE))
def test_a_shell_example(run_example, text):
    run_example(text)


@pytest.mark.parametrize("text", blocks("console"))
def test_a_session(run_example, text):
    run_example("\n".join(re.findall(r"^\$ (.*)", text, re.M)))


def test_the_examples_in_the_help(run_example, lab):
    def commands(*words):
        text = output_of(lab.gpuboot, *words, "--help")
        section = re.search(r"(?s)(?:Commands|Kinds):(.*?)\n\n", text)
        listed = re.findall(r"(?m)^  (\S+)", section[1]) if section else []
        return [text, *(each for name in listed for each in commands(*words, name))]
    examples = [text.partition("\nExample:\n")[2] for text in commands()[1:]]
    assert len(examples) > 15
    for example in examples:
        run_example(example)


@pytest.mark.parametrize("mistake", [
    "gpuboot check --jsn node.yaml", "sudo gpuboot status --jsn", "aws ec2 get-console-output --id i-1",
    "sudo tests/lab/demo --type a.b", "pulumi up", "sudo apt-get install ./gpuboot.deb"])
def test_a_wrong_example_is_caught(run_example, mistake):
    with pytest.raises((AssertionError, AttributeError)):
        run_example(mistake)


@pytest.mark.parametrize("text", blocks("yaml"))
def test_a_document_or_a_piece_of_one_is_valid(gpuboot_path, text):
    piece = yaml.safe_load(text)
    output_of(gpuboot_path, "check", "--cluster", "demo", "-",
              input=text if "kind" in piece else gpu_node(**piece.get("spec", piece)))


# test_symptoms.py has nodes write the console's lines.
@pytest.mark.parametrize("text", blocks("text", but="gpuboot: "))
def test_a_quoted_message_has_the_words_of_the_source(text):
    source = re.sub(r'"\s+"', "", "".join(path.read_text() for path in ROOT.glob("agent/*/*.c")))
    # A word that goes on with a dot or a slash is a name that was filled in.
    phrases = re.findall(r"(?<![\w./])[A-Za-z]{3,}(?:,? [a-zA-Z]+\b(?![./]\w)){2,}|^Pulling|left$",
                         text, re.M)
    assert phrases and [phrase for phrase in phrases if phrase not in source] == []


@pytest.mark.parametrize("text", blocks("python"))
def test_the_example_of_a_test_passes(new_node, text):
    names = {"gpu_node": gpu_node, "READY_DRIVER": READY_DRIVER}
    exec(text, names)
    test, = (value for name, value in names.items() if name.startswith("test_"))
    test(new_node)


@pytest.mark.parametrize("page", [page for page in PAGES if page.suffix == ".md"], ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
