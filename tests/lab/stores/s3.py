"""S3 under its real names: a front that checks signatures and regions, and relays to minio."""
import hashlib
import re
import secrets

from harness.aws import s3_error, xml

from . import checksums, endpoints, listing
from .bucket import Bucket
from .minio import Minio

# Any name that starts so is S3's to answer for, if only with NoSuchBucket.
NAME_START = "models-"
REQUEST_HEADERS = ["Range", "If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since",
                   "x-amz-checksum-mode"]
ANSWER_HEADERS = ["Accept-Ranges", "Content-Range", "Content-Type", "ETag", "Last-Modified",
                  "x-amz-id-2", "x-amz-mp-parts-count", "x-amz-request-id"]


def checksum_headers(stored, span):
    """span is the first and last byte of a partial answer, or None.

    minio gives no type for most objects, no checksum for any Range, and a part's checksum even of a
    FULL_OBJECT upload. This follows what LocalStack's tests recorded from S3.
    """
    if span is None:
        value = stored.checksum
    elif stored.checksum_type == "COMPOSITE" and span in stored.parts:
        value = stored.parts[span]
    elif span == (0, stored.size - 1):
        # A composite checksum loses its -N here, and so looks like one of the content.
        value = stored.checksum.partition("-")[0]
    else:
        return {}
    return {checksums.header(stored.algorithm): value, "x-amz-checksum-type": stored.checksum_type}


def send_elsewhere(request, bucket, region):
    """Neither answer has a Location."""
    if f"{region}.amazonaws.com" in request.host:
        status, error = 301, {
            "Code": "PermanentRedirect",
            "Message": "The bucket you are attempting to access must be addressed using the specified "
                       "endpoint. Please send all future requests to this endpoint.",
            "Endpoint": f"{bucket.name}.s3.{bucket.region}.amazonaws.com", "Bucket": bucket.name}
    else:
        status, error = 400, {
            "Code": "AuthorizationHeaderMalformed",
            "Message": f"The authorization header is malformed; the region '{region}' is wrong; "
                       f"expecting '{bucket.region}'", "Region": bucket.region}
    request.reply(status, xml("Error", error), {"x-amz-bucket-region": bucket.region})


def relay_object(request, bucket, key):
    if request.method == "GET" and any(
            each["Key"] == key and each.get("StorageClass") in ("GLACIER", "DEEP_ARCHIVE")
            for each in bucket.extra_listing):
        return s3_error(request, 403, "InvalidObjectState",
                        "The operation is not valid for the object's storage class")
    relayed = bucket.minio.send(
        request.method, f"{bucket.name}/{key}", request.query,
        {name: request.headers[name] for name in REQUEST_HEADERS if name in request.headers})
    headers = {name: relayed.headers[name.lower()] for name in ANSWER_HEADERS
               if name.lower() in relayed.headers}
    body = relayed.body
    if relayed.status in (200, 206):
        found = re.match(r"bytes (\d+)-(\d+)", headers.get("Content-Range", ""))
        span = found and (int(found[1]), int(found[2]))
        with bucket.lock:
            stored = bucket.objects.get(key)
        if not stored or stored.etag != headers["ETag"]:
            # It was replaced just now, or written straight to minio.
            headers.update(each for each in relayed.headers.items() if each[0].startswith("x-amz-checksum-"))
        elif stored.algorithm and request.headers.get("x-amz-checksum-mode") == "ENABLED":
            headers.update(checksum_headers(stored, span))
        if bucket.tamper and request.method == "GET":
            body = bucket.tamper(key, span[0] if span else 0, body)
    length = int(relayed.headers.get("content-length", len(relayed.body)))
    if request.begin_reply(relayed.status, length, headers):
        # A body that tamper has cut short is a connection that breaks.
        request.close_connection |= len(body) != length
        request.wfile.write(body)


def relay_upload(request, bucket, key):
    """minio judges the checksum."""
    if request.headers["x-amz-content-sha256"] != hashlib.sha256(request.body).hexdigest():
        return s3_error(request, 400, "XAmzContentSHA256Mismatch", "The provided header does not match")
    relayed = bucket.minio.send("PUT", f"{bucket.name}/{key}", body=request.body, headers={
        name: value for name, value in request.headers.items() if name.lower().startswith("x-amz-checksum-")})
    if relayed.status == 200:
        bucket.uploads.append(key)
    request.reply(relayed.status, relayed.body)


class S3:
    def __init__(self, lab):
        self.lab = lab
        self.minio = Minio(lab)
        self.buckets = {}
        self.answer_in_any_region = endpoints.checked(lab, "s3", self.answer, s3_error)
        self.url = endpoints.listen(lab, self.answer_in_any_region)
        self.route(f"{NAME_START}*", f"/{NAME_START}")

    def route(self, host, path):
        self.lab.aws.route(f"{host}.s3*.amazonaws.com", "s3", self.answer, s3_error)
        self.lab.aws.route("s3[.-]*.amazonaws.com", "s3", self.answer, s3_error, path)
        self.lab.web.route(f"{host}.s3.amazonaws.com", self.answer_in_any_region)
        self.lab.web.route("s3.amazonaws.com", self.answer_in_any_region, path)

    def bucket(self, name=None):
        name = name or f"{NAME_START}{secrets.token_hex(4)}"
        self.buckets[name] = Bucket(self.minio, name)
        if not name.startswith(NAME_START):
            self.route(name, f"/{name}")
        return self.buckets[name]

    def environment(self, direct=False):
        """For a program inside lab.network, which must name the bucket in the path."""
        variables = {**endpoints.aws_environment(self.lab), "AWS_ENDPOINT_URL_S3": self.url}
        if direct:
            del variables["AWS_SESSION_TOKEN"]
            variables.update(AWS_ENDPOINT_URL_S3=self.minio.url, AWS_ACCESS_KEY_ID=self.minio.keys.access_key,
                             AWS_SECRET_ACCESS_KEY=self.minio.keys.secret_key)
        return variables

    def answer(self, request, caller):
        in_host = re.fullmatch(r"(.+)\.s3[.-](.+\.)?amazonaws\.com", request.host)
        name, _, key = (in_host[1] + request.path if in_host else request.path[1:]).partition("/")
        bucket = self.buckets.get(name)
        if not bucket:
            return s3_error(request, 404, "NoSuchBucket", "The specified bucket does not exist")
        first = re.match(r"bytes=(\d+)-", request.headers.get("Range", ""))
        bucket.requests.append((request.method, key, first and int(first[1])))
        if "x-amz-content-sha256" not in request.headers:
            return s3_error(request, 400, "InvalidRequest",
                            "Missing required header for this request: x-amz-content-sha256")
        signed = re.search(r"SignedHeaders=([^,]*)", request.headers["Authorization"])[1].split(";")
        if any(each.startswith("x-amz-") and each not in (*signed, "x-amz-content-sha256")
               for each in map(str.lower, request.headers)):
            return s3_error(request, 403, "AccessDenied",
                            "There were headers present in the request which were not signed")
        if (region := endpoints.signed_region(request)) != bucket.region:
            return send_elsewhere(request, bucket, region)
        if bucket.meddle and bucket.meddle(request, key):
            return None
        if request.method == "PUT" and bucket.writable is not None and key.startswith(bucket.writable):
            relay_upload(request, bucket, key)
        elif request.method not in ("GET", "HEAD"):
            s3_error(request, 403, "AccessDenied", "Access Denied")
        elif key:
            relay_object(request, bucket, key)
        elif request.method == "HEAD":
            request.reply(200, headers={"x-amz-bucket-region": bucket.region})
        else:
            listing.answer(request, bucket)
