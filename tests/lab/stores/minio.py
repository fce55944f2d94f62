"""A real minio, and signed requests to it."""
import http.client
import secrets
import socket
import ssl
from collections import namedtuple
from urllib.parse import quote, urlencode

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from harness.network import LAB_ADDRESS
from harness.waiting import TIMEOUT_S, wait_until

from . import programs
from .endpoints import REGION

# The headers' names are in lower case.
Answer = namedtuple("Answer", "status headers body")


class Minio:
    def __init__(self, lab):
        program = programs.minio() / "minio"
        self.network = lab.network
        self.keys = Credentials(f"AKIA{secrets.token_hex(8).upper()}", secrets.token_hex(20))
        self.context = ssl.create_default_context(cafile=lab.web.authority.path)
        self.idle = []
        with self.network.inside(), socket.create_server((LAB_ADDRESS, 0)) as probe:
            self.address = f"{LAB_ADDRESS}:{probe.getsockname()[1]}"
        self.url = f"https://{self.address}"
        folder = lab.folder / f"minio-{next(lab.serial_numbers)}"
        folder.mkdir()
        certificate, end, key = lab.web.authority.issue(LAB_ADDRESS).read_text().partition(
            "-----END CERTIFICATE-----\n")
        (folder / "public.crt").write_text(certificate + end)
        (folder / "private.key").write_text(key)
        self.process = lab.spawn(folder.name, [
            "env", f"HOME={folder}", "MINIO_BROWSER=off", "MINIO_UPDATE=off",
            f"MINIO_ROOT_USER={self.keys.access_key}", f"MINIO_ROOT_PASSWORD={self.keys.secret_key}",
            program, "server", "--quiet", "--address", self.address, "--certs-dir", folder, folder / "data"])
        self.log = lab.folder / f"{folder.name}.log"
        wait_until(self.is_ready, "minio")

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.send("GET", "").status == 200
        except OSError:
            return False

    def send(self, method, path, query=None, headers=None, body=b""):
        target = f"/{quote(path)}" + (f"?{urlencode(query, quote_via=quote)}" if query else "")
        request = AWSRequest(method, self.url + target, headers, body)
        S3SigV4Auth(self.keys, "s3", REGION).add_auth(request)
        while True:
            try:
                connection, is_new = self.idle.pop(), False
            except IndexError:
                connection, is_new = self.connect(), True
            try:
                connection.request(method, target, body, dict(request.headers))
                response = connection.getresponse()
                answer = Answer(response.status, {name.lower(): text for name, text in response.getheaders()},
                                response.read())
            except OSError:
                connection.close()
                # minio closes connections that have been idle.
                if is_new:
                    raise
                continue
            if not response.will_close:
                self.idle.append(connection)
            return answer

    def connect(self):
        connection = http.client.HTTPSConnection(self.address, timeout=TIMEOUT_S, context=self.context)
        with self.network.inside():
            connection.connect()
        return connection

    def call(self, *arguments, **options):
        """A request that must succeed. The end of a multipart upload can fail with a 200."""
        answer = self.send(*arguments, **options)
        assert answer.status < 300 and b"<Error>" not in answer.body, answer.body.decode()
        return answer
