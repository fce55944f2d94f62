"""nodeadm's calls to IMDS and EC2, with the real one's patience."""
import hashlib
import hmac
import json
import os
import random
import re
import sys
import time
import urllib.error
import urllib.request

WAIT_S = 600
ATTEMPTS = 30
DIAL_TIMEOUT_S = 30


def log(line):
    print(line, file=sys.stderr, flush=True)


def metadata(path):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    base = f"{os.environ['AWS_EC2_METADATA_SERVICE_ENDPOINT'].rstrip('/')}/latest"
    token = direct.open(urllib.request.Request(
        f"{base}/api/token", method="PUT", headers={"X-aws-ec2-metadata-token-ttl-seconds": "300"})).read()
    return direct.open(urllib.request.Request(
        f"{base}/{path}", headers={"X-aws-ec2-metadata-token": token})).read()


def signed(region, body):
    role = metadata("meta-data/iam/security-credentials").decode()
    keys = json.loads(metadata(f"meta-data/iam/security-credentials/{role}"))
    date = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    headers = {"host": f"ec2.{region}.amazonaws.com", "x-amz-date": date,
               "x-amz-security-token": keys["Token"]}
    names, scope = ";".join(headers), f"{date[:8]}/{region}/ec2/aws4_request"
    canonical = "\n".join(["POST", "/", "", *(f"{name}:{value}" for name, value in headers.items()), "",
                           names, hashlib.sha256(body).hexdigest()])
    text = f"AWS4-HMAC-SHA256\n{date}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
    signature = f"AWS4{keys['SecretAccessKey']}".encode()
    for word in (*scope.split("/"), text):
        signature = hmac.digest(signature, word.encode(), "sha256")
    headers["authorization"] = (f"AWS4-HMAC-SHA256 Credential={keys['AccessKeyId']}/{scope}, "
                                f"SignedHeaders={names}, Signature={signature.hex()}")
    return urllib.request.Request(f"https://{headers['host']}/", body, headers)


def describe(instance, deadline):
    """The name, or None if EC2 refuses. The SDK itself retries what does not get through."""
    body = f"Action=DescribeInstances&InstanceId.1={instance['id']}&Version=2016-11-15".encode()
    for attempt in range(1, int(os.environ.get("AWS_MAX_ATTEMPTS", ATTEMPTS)) + 1):
        try:
            with urllib.request.build_opener().open(signed(instance["region"], body),
                                                    timeout=DIAL_TIMEOUT_S) as reply:
                return re.search("<privateDnsName>(.*?)<", reply.read().decode())[1]
        except OSError as error:
            if isinstance(error, urllib.error.HTTPError) and error.code < 500:
                return None
            failure = error
        if time.monotonic() > deadline:
            break
        log(f"SDK DEBUG retrying request EC2/DescribeInstances, attempt {attempt + 1}")
        time.sleep(min(random.random() * 2 ** attempt, 20))
    raise RuntimeError(f"operation error EC2: DescribeInstances, {failure}")


def wait_for_private_dns_name(instance):
    """Any answer is tried again, a denial too."""
    deadline = time.monotonic() + WAIT_S
    longest_s = 15
    while not (name := describe(instance, deadline)):
        if deadline - time.monotonic() < 15:
            raise RuntimeError("exceeded max wait time for InstanceCondition waiter")
        time.sleep(min(random.uniform(15, longest_s), deadline - time.monotonic()))
        longest_s = min(2 * longest_s, 120)
    return name
