"""--help, the man pages and the completion agree with each other."""
import re
import shlex
import subprocess

import pytest


def listed(text, heading):
    return re.findall(r"^  (\S+)", text.partition(f"{heading}:\n")[2].partition("\n\n")[0], re.M)


@pytest.fixture(scope="module")
def helps(gpuboot):
    """Each command's --help, by its words."""
    commands = [(name,) for name in listed(gpuboot("--help").stdout, "Commands")]
    commands += [("generate", kind) for kind in listed(gpuboot("generate", "--help").stdout, "Kinds")]
    return {words: gpuboot(*words, "--help").stdout for words in commands}


@pytest.fixture(scope="module")
def complete(repository, gpuboot_path):
    script = ('source "$1"; program=$2; COMP_WORDS=(gpuboot "${@:3}"); COMP_CWORD=$(($# - 2)); '
              '_gpuboot "$program"; echo "${COMPREPLY[@]}"')
    return lambda *words: subprocess.run(
        ["bash", "-c", script, "-", repository / "agent/cli/completion.bash", gpuboot_path, *words],
        text=True, capture_output=True, check=True).stdout.split()


def test_the_version_is_the_projects(gpuboot, repository):
    version = re.search(r"project\(gpuboot VERSION (\S+)", (repository / "CMakeLists.txt").read_text())[1]
    assert gpuboot("--version").stdout == f"gpuboot {version}\n"


def test_each_command_has_an_example_of_itself(helps):
    assert len(helps) > 15
    for words, text in helps.items():
        assert " ".join(("gpuboot", *words)) in text.partition("\nExample:\n")[2], words


def test_the_man_pages_have_every_command_and_option_and_no_other(helps, repository):
    for page, is_its in (("gpuboot", lambda words: len(words) == 1),
                         ("gpuboot-generate", lambda words: len(words) == 2)):
        source = (repository / f"docs/man/{page}.1.scd").read_text()
        own = {words: text for words, text in helps.items() if is_its(words)}
        assert set(re.findall(r"^\*([a-z][a-z-]+)\*(?= |$)", source, re.M)) - {"gpuboot"} == {
            words[-1] for words in own}
        options = {words: set(listed(text, "Options")) for words, text in own.items()}
        if ("accept",) in options:
            # The page refers to the other one for these.
            options["accept",] -= set(listed(helps["generate", "karpenter"], "Options"))
        assert set(re.findall(r"\*(--[a-z0-9-]+)\*", source)) - {"--help", "--version"} == set().union(
            *options.values())
        subprocess.run(["scdoc"], input=source, text=True, stdout=subprocess.DEVNULL, check=True)


def test_completion_offers_commands_kinds_and_options(complete, helps):
    assert complete("") == [words[0] for words in helps if len(words) == 1]
    assert complete("generate", "") == [words[1] for words in helps if len(words) == 2]
    assert complete("--v") == ["--version"]
    assert complete("generate", "karpenter", "--cp") == ["--cpu-limit"]
    assert complete("status", "--wait", "--") == ["--help", "--json", "--svg", "--wait"]
    assert complete("generate", "launch-template", "--format", "=", "c") == ["cloudformation"]
    assert complete("check", "no") == []


@pytest.mark.parametrize("line", [
    "karpenter --api-version", "karpenter --capacity-type", "karpenter --consolidation",
    "launch-template --format", "terraform --format", "device-plugin --format"])
def test_completion_offers_exactly_the_choices_that_an_option_takes(complete, gpuboot, line):
    refusal = gpuboot("generate", *shlex.split(line), "?", "-", status=2).stderr
    choices = re.search(r"(?:fix: write|--\S+ is) (.* or [\w-]+)", refusal)[1]
    assert complete("generate", *shlex.split(line), "") == re.split(", | or ", choices)
