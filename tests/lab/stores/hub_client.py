"""Downloads with the real huggingface_hub, which judges the lab's Hub.

Run as a program by the client's own Python, it answers requests on standard input.
"""
import json
import subprocess
import sys


class HubClient:
    """One process for many requests, since the library is slow to load."""

    def __init__(self, hub, home):
        from . import programs

        # The client takes a bare 401 for a missing repository only over TLS.
        environment = {**hub.environment(tls=True), "HOME": str(home), "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
        self.process = hub.lab.processes.start(
            hub.lab.network, [programs.hub_client(), "-I", __file__], env=environment,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def call(self, function, *arguments, **options):
        """Gives {"result": ...}, or {"error": its class, "status": the HTTP status}."""
        print(json.dumps([function, arguments, options]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def close(self):
        self.process.communicate()


def answer_requests():
    import huggingface_hub

    for line in sys.stdin:
        function, arguments, options = json.loads(line)
        try:
            answer = {"result": getattr(huggingface_hub, function)(*arguments, **options)}
        except Exception as error:
            answer = {"error": type(error).__name__,
                      "status": getattr(getattr(error, "response", None), "status_code", str(error))}
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    answer_requests()
