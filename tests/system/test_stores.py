"""The lab's S3, Hub and secret stores, judged by botocore and huggingface_hub."""
import base64
import hashlib
import http.client
import json
import random
import socket
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import botocore.session
import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.config import Config
from botocore.credentials import Credentials
from botocore.exceptions import ClientError

from harness import upstream
from harness.aws import s3_error
from harness.network import LAB_ADDRESS
from stores import checksums
from stores.endpoints import USER
from stores.hub import CDN_HOST, HOST
from stores.secret_stores import SecretStores
from stores.hub_client import HubClient

PART = 5 << 20
LARGE = random.Random(0).randbytes(2 * PART + 100)
MODEL = {"config.json": b"{}", "empty": b"", "model.safetensors": LARGE[:1_500_000], "a b/c+d é.txt": b"text"}
WITH_CHECKSUM = {"x-amz-checksum-mode": "ENABLED"}


@pytest.fixture(scope="module")
def client(hub, tmp_path_factory):
    try:
        client = HubClient(hub, tmp_path_factory.mktemp("home"))
    except upstream.Absent as reason:
        pytest.skip(str(reason))
    yield client
    client.close()


@pytest.fixture(autouse=True)
def in_the_lab(lab):
    with lab.network.inside():
        yield


def aws_client(service, environment, variable, region="us-west-2"):
    return botocore.session.get_session().create_client(
        service, region, endpoint_url=environment[variable], verify=environment["AWS_CA_BUNDLE"],
        aws_access_key_id=environment["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=environment["AWS_SECRET_ACCESS_KEY"],
        aws_session_token=environment.get("AWS_SESSION_TOKEN"),
        config=Config(proxies={}, retries={"max_attempts": 0}))


def error_of(call, **parameters):
    with pytest.raises(ClientError) as caught:
        call(**parameters)
    return caught.value.response["ResponseMetadata"]["HTTPStatusCode"], caught.value.response["Error"]["Code"]


def send(lab, method, url, headers=None):
    """As if by the lab's DNS. Follows no redirect."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc)
    connection.sock = ssl.create_default_context(cafile=lab.web.authority.path).wrap_socket(
        socket.create_connection((LAB_ADDRESS, parts.port or 443)), server_hostname=parts.hostname)
    connection.request(method, url.partition(parts.netloc)[2], headers=headers or {})
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def send_signed(lab, caller, method, url, headers=None, region="us-west-2"):
    request = AWSRequest(method, url, headers)
    keys = Credentials(caller.key_id, caller.secret_key, caller.session_token)
    S3SigV4Auth(keys, "s3", region).add_auth(request)
    return send(lab, method, url, dict(request.headers))


def checksum_of(s3, bucket, target, **headers):
    """The checksum and its type in the answer to a HEAD."""
    answer = send_signed(s3.lab, USER, "HEAD", f"{s3.url}/{bucket.name}/{target}", WITH_CHECKSUM | headers)
    assert answer.status in (200, 206)
    return [value for name, value in answer.getheaders() if name.startswith("x-amz-checksum-")]


@pytest.mark.parametrize("algorithm, known", [
    ("CRC64NVME", "rosUhgp5mIg="), ("CRC32", "y/Q5Jg=="), ("CRC32C", "4waSgw=="),
    ("SHA1", "98O8HYCOBHMq32eZZczDTKeuNEE="), (None, None)])
def test_a_checksum_comes_only_with_the_whole_object(s3, algorithm, known):
    bucket = s3.bucket()
    bucket.put("key", b"123456789", algorithm)
    whole = [known, "FULL_OBJECT"] if algorithm else []
    assert checksum_of(s3, bucket, "key") == checksum_of(s3, bucket, "key", Range="bytes=0-99") == whole
    assert checksum_of(s3, bucket, "key", Range="bytes=0-7") == []
    assert bucket.requests == [("HEAD", "key", None), ("HEAD", "key", 0), ("HEAD", "key", 0)]


@pytest.mark.parametrize("algorithm", ["CRC64NVME", "CRC32C"])
def test_the_parts_of_a_full_object_checksum_have_none(s3, algorithm):
    bucket = s3.bucket()
    assert bucket.put("key", LARGE, algorithm, PART, "FULL_OBJECT").endswith('-3"')
    assert checksum_of(s3, bucket, "key") == [checksums.encoded(algorithm, LARGE), "FULL_OBJECT"]
    assert checksum_of(s3, bucket, "key?partNumber=2") == []


@pytest.mark.parametrize("algorithm", ["SHA256", "CRC32"])
def test_a_composite_checksum_is_that_of_its_uneven_parts(s3, algorithm):
    bucket = s3.bucket()
    bucket.put("key", LARGE, algorithm, [PART + 7])
    parts = [checksums.encoded(algorithm, part) for part in (LARGE[:PART + 7], LARGE[PART + 7:])]
    composite = checksums.encoded(algorithm, b"".join(map(base64.b64decode, parts)))
    assert checksum_of(s3, bucket, "key") == [f"{composite}-2", "COMPOSITE"]
    assert checksum_of(s3, bucket, "key?partNumber=2") == [parts[1], "COMPOSITE"]
    assert checksum_of(s3, bucket, "key", Range="bytes=0-") == [composite, "COMPOSITE"]


@pytest.mark.parametrize("direct", [False, True])
def test_botocore_reads_ranges_and_parts(s3, direct):
    bucket = s3.bucket()
    etag = bucket.put("a b+é", LARGE, None, PART)
    aws = aws_client("s3", s3.environment(direct), "AWS_ENDPOINT_URL_S3")
    key = {"Bucket": bucket.name, "Key": "a b+é"}
    assert aws.get_object(**key, Range="bytes=5-9", IfMatch=etag)["Body"].read() == LARGE[5:10]
    part = aws.get_object(**key, PartNumber=3)
    assert (part["PartsCount"], part["Body"].read()) == (3, LARGE[-100:])
    assert error_of(aws.get_object, **key, IfMatch='"other"') == (412, "PreconditionFailed")
    bucket.delete("a b+é")
    assert error_of(aws.get_object, **key) == (404, "NoSuchKey")
    assert error_of(aws.list_objects_v2, Bucket="models-missing") == (404, "NoSuchBucket")
    wrong = aws_client("s3", {**s3.environment(direct), "AWS_SECRET_ACCESS_KEY": "x"}, "AWS_ENDPOINT_URL_S3")
    assert error_of(wrong.get_object, **key) == (403, "SignatureDoesNotMatch")


def test_a_listing_has_pages_and_keys_that_minio_hides(s3):
    bucket = s3.bucket()
    keys = ["m/a", "m/a/b", "m/b c+d&", "m/dir/", "m/y", "m/z"]
    for key in [*keys, "other"]:
        bucket.put(key, b"", "CRC32")
    bucket.extra_listing = [{"Key": key, "Size": 1, "ETag": '"0"', "StorageClass": "GLACIER"}
                            for key in ("m/../x", "m/y//z", "../x")]
    aws = aws_client("s3", s3.environment(), "AWS_ENDPOINT_URL_S3")
    pages = list(aws.get_paginator("list_objects_v2").paginate(Bucket=bucket.name, Prefix="m/", MaxKeys=2))
    listed = [each for page in pages for each in page["Contents"]]
    assert len(pages) == 3
    assert [each["Key"] for each in listed] == sorted([*keys, "m/../x", "m/y//z"])
    assert listed[-1]["ChecksumAlgorithm"] == ["CRC32"]
    assert error_of(aws.get_object, Bucket=bucket.name, Key="m/y//z") == (403, "InvalidObjectState")


def test_a_test_can_meddle_and_tamper(s3):
    bucket = s3.bucket()
    bucket.put("key", b"content")
    aws = aws_client("s3", s3.environment(), "AWS_ENDPOINT_URL_S3")
    bucket.tamper = lambda key, first, body: body.upper() if (key, first) == ("key", 3) else body
    assert aws.get_object(Bucket=bucket.name, Key="key", Range="bytes=3-")["Body"].read() == b"TENT"
    bucket.meddle = lambda request, key: s3_error(request, 503, "SlowDown", "Reduce your rate.") or True
    assert error_of(aws.get_object, Bucket=bucket.name, Key="key") == (503, "SlowDown")


def test_a_node_reaches_a_bucket_only_in_its_region(lab, s3, new_node):
    node = new_node("")
    bucket = s3.bucket("weights-in-ireland")
    bucket.region = "eu-west-1"
    bucket.put("key", b"content")
    for start in (f"{bucket.name}.s3.eu-west-1.amazonaws.com", f"s3.eu-west-1.amazonaws.com/{bucket.name}",
                  f"{bucket.name}.s3.amazonaws.com"):
        assert send_signed(lab, node, "GET", f"https://{start}/key", region="eu-west-1").body == b"content"
    for host, status in (("s3.us-west-2", 301), ("s3", 400)):
        answer = send_signed(lab, node, "GET", f"https://{bucket.name}.{host}.amazonaws.com/key")
        assert (answer.status, answer.headers["x-amz-bucket-region"]) == (status, "eu-west-1")
    assert send(lab, "GET", f"https://{bucket.name}.s3.eu-west-1.amazonaws.com/key").status == 403


def snapshot(client, name, **options):
    answer = client.call("snapshot_download", name, **options)
    assert "error" not in answer, answer
    folder = Path(answer["result"])
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_client_downloads_a_public_repository_by_pages(hub, client):
    repository = hub.repository(MODEL)
    repository.page_size = 2
    assert snapshot(client, repository.name) == MODEL
    assert sum("/tree/" in path for _, _, path, _ in repository.requests) == 3
    repository.commit({"other": b"1"}, "refs/pr/1")
    assert snapshot(client, repository.name, revision="refs/pr/1") == {"other": b"1"}


@pytest.mark.parametrize("kind", ["public", "gated", "private"])
def test_the_client_follows_a_new_name_and_keeps_its_token_from_the_cdn(hub, client, kind):
    repository = hub.repository(MODEL, gated=kind == "gated", private=kind == "private")
    old = repository.name
    repository.rename(f"{old}-v2")
    assert snapshot(client, old, token=repository.token) == MODEL
    assert {(host, given) for host, _, _, given in repository.requests} == {
        (HOST, f"Bearer {repository.token}"), (CDN_HOST, None)}


def test_the_client_knows_each_refusal(hub, client):
    public, gated, private = (hub.repository(MODEL, **options).name
                              for options in ({}, {"gated": True}, {"private": True}))
    for name, options, error, status in [
            (gated, {}, "GatedRepoError", 401),
            (gated, {"token": hub.stranger_token}, "GatedRepoError", 403),
            (private, {}, "RepositoryNotFoundError", 401),
            (private, {"token": hub.stranger_token}, "RepositoryNotFoundError", 404),
            ("lab/missing", {}, "RepositoryNotFoundError", 401),
            (private, {"token": "hf_revoked"}, "HfHubHTTPError", 401),
            (public, {"revision": "v9"}, "RevisionNotFoundError", 404)]:
        assert client.call("snapshot_download", name, **options) == {"error": error, "status": status}
    assert client.call("hf_hub_download", public, "gone")["error"] == "RemoteEntryNotFoundError"


def test_the_client_waits_out_a_rate_limit(hub, client):
    repository = hub.repository({"config.json": b"{}"})
    repository.throttle(wait_s=0)
    answer = client.call("hf_hub_download", repository.name, "config.json")
    assert Path(answer["result"]).read_bytes() == b"{}"
    assert not repository.waits_s


def test_a_gated_tree_masks_its_hashes(lab, hub):
    repository = hub.repository({"model.bin": b"weights"}, gated=True)
    url = f"https://{HOST}/api/models/{repository.name}/tree/main"
    masked, shown = (json.loads(send(lab, "GET", url, headers).body)[0]["lfs"]["oid"]
                     for headers in ({}, {"Authorization": f"Bearer {repository.token}"}))
    assert (masked, shown) == ("*" * 64, hashlib.sha256(b"weights").hexdigest())


def test_a_signed_url_takes_ranges_until_it_expires(lab, hub):
    repository = hub.repository({"model.bin": b"weights"})
    url = send(lab, "HEAD", f"https://{HOST}/{repository.name}/resolve/main/model.bin").headers["Location"]
    assert urlsplit(url).hostname == CDN_HOST
    repository.tamper = lambda path, first, body: body.upper()
    assert send(lab, "GET", url, {"Range": "bytes=1-5"}).body == b"EIGHT"
    repository.expire_urls()
    assert send(lab, "GET", url).status == 403


def test_botocore_reads_parameters_and_secrets(lab):
    stores = SecretStores(lab)
    stores.put_parameter("/hub/token", "one")
    arn, elsewhere = stores.put_secret("two"), stores.put_secret("three", "eu-west-1")
    parameter = aws_client("ssm", stores.environment(), "AWS_ENDPOINT_URL_SSM").get_parameter
    secret = aws_client("secretsmanager", stores.environment(),
                        "AWS_ENDPOINT_URL_SECRETS_MANAGER").get_secret_value
    assert parameter(Name="/hub/token", WithDecryption=True)["Parameter"]["Value"] == "one"
    assert parameter(Name="/hub/token")["Parameter"]["Value"] != "one"
    assert secret(SecretId=arn)["SecretString"] == "two"
    assert error_of(parameter, Name="/other") == (400, "ParameterNotFound")
    assert error_of(secret, SecretId=elsewhere) == (400, "ResourceNotFoundException")
    stores.denied |= {"/hub/token", arn}
    denial = 400, "AccessDeniedException"
    assert error_of(parameter, Name="/hub/token") == error_of(secret, SecretId=arn) == denial
