"""Checks AWS signatures with botocore's signer, which shares no code with gpuboot's."""
import base64
import re
from datetime import datetime, timezone
from urllib.parse import parse_qsl, urlsplit

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

TOKEN_PREFIX = "k8s-aws-v1."
LIFETIME_S = 900
EXPIRED_TOKEN = "lab/expired"


class Refused(Exception):
    """answers has a service's status and error code, and under None those of the others."""

    answers = {None: (403, "SignatureDoesNotMatch")}

    def answer_of(self, service):
        return self.answers.get(service, self.answers[None])


class Expired(Refused):
    answers = {"ec2": (400, "RequestExpired"), "eks": (403, "ExpiredTokenException"),
               "ecr": (400, "ExpiredTokenException"), "s3": (400, "ExpiredToken"),
               None: (403, "ExpiredToken")}


class Skewed(Refused):
    answers = {"ec2": (401, "AuthFailure"), "eks": (403, "InvalidSignatureException"),
               "ecr": (400, "InvalidSignatureException"), "s3": (403, "RequestTimeTooSkewed"),
               **Refused.answers}


def confirm(instances, request, scope, credential, date, session_token, signature):
    """The instance whose keys signed request for scope, a (region, service) pair."""
    key_id = credential.partition("/")[0]
    instance = next((each for each in list(instances.values()) if each.key_id == key_id), None)
    if session_token == EXPIRED_TOKEN:
        raise Expired("the security token included in the request is expired")
    if not instance or session_token != instance.session_token:
        raise Refused("the security token included in the request is invalid")
    signed_at = datetime.strptime(date, "%Y%m%dT%H%M%SZ").replace(tzinfo=timezone.utc)
    if abs((datetime.now(timezone.utc) - signed_at).total_seconds()) > LIFETIME_S:
        raise Skewed("the signature has expired")
    region, service = scope
    signer = (S3SigV4Auth if service == "s3" else SigV4Auth)(
        Credentials(key_id, instance.secret_key), service, region)
    request.context["timestamp"] = date
    text = signer.string_to_sign(request, signer.canonical_request(request))
    if (credential, signature) != (signer.scope(request), signer.signature(text, request)):
        raise Refused("the signature does not match")
    return instance


def signer_of_request(instances, request, region, service):
    parts = re.fullmatch(r"AWS4-HMAC-SHA256 Credential=(\S+), ?SignedHeaders=(\S+), ?"
                         r"Signature=(\w+)", request.headers.get("Authorization", ""))
    if not parts or "X-Amz-Date" not in request.headers:
        raise Refused("the request is not signed")
    signed = AWSRequest(
        request.method, f"https://{request.host}{urlsplit(request.target).path}",
        {name: request.headers.get(name, "") for name in parts[2].split(";")},
        data=request.body, params=request.query)
    return confirm(instances, signed, (region, service), parts[1], request.headers["X-Amz-Date"],
                   request.headers["X-Amz-Security-Token"], parts[3])


def signer_of_token(instances, token):
    """What EKS does with a bearer token, but for sending its URL to STS."""
    encoded = token.removeprefix(TOKEN_PREFIX)
    if encoded == token or "=" in encoded:
        raise Refused("not an EKS token")
    try:
        url = urlsplit(base64.urlsafe_b64decode(encoded + "==").decode())
        query = dict(parse_qsl(url.query))
        signature = query.pop("X-Amz-Signature")
        host = re.fullmatch(r"sts\.([a-z0-9-]+)\.amazonaws\.com", url.netloc)
        if not (host and (url.scheme, url.path) == ("https", "/")
                and query["Action"] == "GetCallerIdentity"
                and query["X-Amz-SignedHeaders"] == "host;x-k8s-aws-id"
                and 0 <= int(query["X-Amz-Expires"]) <= LIFETIME_S):
            raise Refused("not a presigned call to GetCallerIdentity")
        credential = query["X-Amz-Credential"]
        cluster = next((each.cluster_name for each in list(instances.values())
                        if credential.startswith(each.key_id)), "")
        signed = AWSRequest("GET", f"https://{url.netloc}/", {"x-k8s-aws-id": cluster},
                            params=query)
        return confirm(instances, signed, (host[1], "sts"), credential, query["X-Amz-Date"],
                       query["X-Amz-Security-Token"], signature)
    except (KeyError, ValueError) as error:
        raise Refused(f"malformed token: {error!r}") from error
