"""`token` and `credential-provider`, with keys from the environment."""
import base64
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

KEYS = {"AWS_ACCESS_KEY_ID": "AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY": "made/up+secret",
        "AWS_SESSION_TOKEN": "a/b+c=="}


@pytest.mark.parametrize("region, suffix", [
    ("us-west-2", "amazonaws.com"), ("us-gov-east-1", "amazonaws.com"),
    ("cn-north-1", "amazonaws.com.cn"), ("eusc-de-east-1", "amazonaws.eu"),
    ("us-iso-east-1", "c2s.ic.gov"), ("us-isob-east-1", "sc2s.sgov.gov"),
    ("eu-isoe-west-1", "cloud.adc-e.uk"), ("us-isof-south-1", "csp.hci.ic.gov")])
def test_botocore_confirms_the_token_in_every_partition(gpuboot, region, suffix):
    credential = json.loads(gpuboot("token", "--cluster-name", "demo", "--region", region, env={
        **KEYS, "KUBERNETES_EXEC_INFO": '{"apiVersion": "client.authentication.k8s.io/v1"}'}).stdout)
    assert credential["apiVersion"] == "client.authentication.k8s.io/v1"
    url = urlsplit(base64.urlsafe_b64decode(
        credential["status"]["token"].removeprefix("k8s-aws-v1.") + "==").decode())
    query = dict(parse_qsl(url.query))
    signature = query.pop("X-Amz-Signature")
    request = AWSRequest("GET", f"https://sts.{region}.{suffix}/", {"x-k8s-aws-id": "demo"},
                         params=query)
    request.context["timestamp"] = query["X-Amz-Date"]
    signer = SigV4Auth(Credentials(*KEYS.values()), "sts", region)
    assert url.netloc == f"sts.{region}.{suffix}"
    assert signature == signer.signature(
        signer.string_to_sign(request, signer.canonical_request(request)), request)


def test_with_no_credentials_it_says_so(gpuboot):
    result = gpuboot("token", "--cluster-name", "demo", "--region", "us-west-2", status=1,
                     env={"AWS_EC2_METADATA_DISABLED": "true"})
    assert "AWS_EC2_METADATA_DISABLED" in result.stderr and not result.stdout


def test_the_credential_provider_asks_the_images_region(gpuboot):
    signatures = []

    class Ecr(BaseHTTPRequestHandler):
        def do_POST(self):
            signatures.append(self.headers["Authorization"])
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"authorizationData": [{
                "authorizationToken": base64.b64encode(b"AWS:pass:word").decode(),
                "expiresAt": time.time() + 7200.5}]}).encode())

    host = "111122223333.dkr.ecr.cn-north-1.amazonaws.com.cn"
    with HTTPServer(("127.0.0.1", 0), Ecr) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        response = json.loads(gpuboot(
            "credential-provider", input=json.dumps({"image": f"{host}/a:1"}),
            env={**KEYS, "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.server_port}"}).stdout)
    assert response["auth"] == {host: {"username": "AWS", "password": "pass:word"}}
    assert 3000 < int(response["cacheDuration"].removesuffix("s")) <= 3600
    assert "/cn-north-1/ecr/aws4_request" in signatures[0]


@pytest.mark.parametrize("text", ["", "[]", '{"image": "docker.io/library/busybox"}'])
def test_the_credential_provider_refuses_other_requests(gpuboot, text):
    assert gpuboot("credential-provider", input=text, status=2).stdout == ""
