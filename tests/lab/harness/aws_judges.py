"""moto and cfn-lint, which judge what `generate` writes for AWS. Debian 12 has neither.

Run as a program by their own Python, it answers requests on standard input.
"""
import json
import subprocess
import sys

PACKAGES = ["moto[cloudformation]=5.1", "cfn-lint=1.47"]
REGION = "us-west-2"


def python():
    from . import cache
    return cache.python_with("aws-judges", PACKAGES)


class Judges:
    """One process for many requests, since both take seconds to load."""

    def __init__(self, lab):
        self.process = lab.processes.start(
            lab.network, [python(), "-I", "-W", "ignore", __file__], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE)

    def ask(self, function, *arguments):
        self.process.stdin.write(json.dumps([function, arguments]).encode() + b"\n")
        self.process.stdin.flush()
        answer = json.loads(self.process.stdout.readline())
        assert "error" not in answer, answer["error"]
        return answer["result"]

    def call(self, service, operation, **parameters):
        """botocore validates the parameters, and moto acts on them."""
        return self.ask("call", service, operation, parameters)

    def lint(self, template):
        """cfn-lint's errors and warnings."""
        return self.ask("lint", template)


def answer_requests():
    import boto3
    import cfnlint.api
    import moto

    session = boto3.Session("made-up", "made-up", region_name=REGION)
    functions = {
        "call": lambda service, operation, parameters:
            getattr(session.client(service), operation)(**parameters),
        "lint": lambda template: [str(match) for match in cfnlint.api.lint(template, regions=[REGION])
                                  if match.rule.severity != "informational"]}
    with moto.mock_aws():
        for line in sys.stdin:
            function, arguments = json.loads(line)
            try:
                answer = {"result": functions[function](*arguments)}
            except Exception as error:
                answer = {"error": repr(error)}
            print(json.dumps(answer, default=str), flush=True)


if __name__ == "__main__":
    answer_requests()
