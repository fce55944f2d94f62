"""The AWS calls that a node makes, under their real host names. Each must be signed."""
import base64
import re
import secrets
import time
from collections import namedtuple
from pathlib import Path
from urllib.parse import parse_qsl
from xml.sax.saxutils import escape

from .signatures import Refused, signer_of_request
from .web import file_below

Call = namedtuple("Call", "client action parameters", defaults=[None])
GROUP = "lab-group"
LIFECYCLE_STATE = "autoscaling/target-lifecycle-state"


def xml(tag, content):
    if isinstance(content, list):
        return "".join(xml(tag, item) for item in content)
    if isinstance(content, dict):
        return f"<{tag}>{''.join(xml(*item) for item in content.items())}</{tag}>"
    return f"<{tag}>{escape(str(content))}</{tag}>"


def json_error(request, status, code, message):
    request.reply(status, {"__type": code, "message": message}, {"x-amzn-ErrorType": code})


def ec2_error(request, status, code, message):
    request.reply(status, xml("Response", {"Errors": {"Error": {"Code": code, "Message": message}}}))


def query_error(request, status, code, message):
    request.reply(status, xml("ErrorResponse", {"Error": {"Code": code, "Message": message}}))


def s3_error(request, status, code, message):
    request.reply(status, xml("Error", {"Code": code, "Message": message}))


class Aws:
    def __init__(self, web, instances, cluster):
        self.web = web
        self.instances = instances
        self.cluster = cluster
        self.calls = []
        self.completed_actions = set()
        self.ecr_password = secrets.token_urlsafe(900)
        # For DescribeInstanceTypes: network interfaces, and addresses on each.
        self.instance_types = {"g4dn.xlarge": (3, 10)}
        self.route("eks.*.amazonaws.com", "eks", self.eks, json_error)
        self.route("ec2.*.amazonaws.com", "ec2", self.ec2, ec2_error)
        self.route("api.ecr.*.amazonaws.com", "ecr", self.ecr, json_error)
        for service in ("autoscaling", "cloudformation"):
            self.route(f"{service}.*.amazonaws.com", service, self.signal, query_error)

    def route(self, hosts, service, handler, fail, prefix="/"):
        def answer(request):
            region = re.search(r"([a-z]+(-[a-z]+)+-\d+)\.amazonaws\.com$", request.host)
            try:
                caller = signer_of_request(self.instances, request,
                                           region[1] if region else "us-east-1", service)
            except Refused as refusal:
                return fail(request, *refusal.answer_of(service), str(refusal))
            handler(request, caller)
        self.web.route(hosts, answer, prefix)

    def actions_of(self, node):
        return [call.action for call in self.calls if call.client == node.ip]

    def eks(self, request, caller):
        self.calls.append(Call(request.client, "DescribeCluster"))
        name = request.path.removeprefix("/clusters/")
        caller.cluster_name = caller.cluster_name or name
        if name != caller.cluster_name:
            return json_error(request, 404, "ResourceNotFoundException",
                              f"No cluster found for name: {name}.")
        request.reply(200, {"cluster": {
            "name": name, "status": "ACTIVE", "endpoint": self.cluster.endpoint,
            "certificateAuthority": {"data": self.cluster.ca_base64},
            "kubernetesNetworkConfig": {"ipFamily": "ipv4", "serviceIpv4Cidr": self.cluster.cidr}}})

    def ec2(self, request, caller):
        form = dict(parse_qsl(request.body.decode()))
        action = form.get("Action")
        self.calls.append(Call(request.client, action))
        if action == "DescribeInstances":
            if form.get("InstanceId.1") != caller.instance_id:
                return ec2_error(request, 400, "InvalidInstanceID.NotFound", "No such instance")
            kinds = (["efa"] + ["efa-only"] * (caller.efa_count - 1)) if caller.efa_count else ["interface"]
            result = {"reservationSet": {"item": {"instancesSet": {"item": {
                "instanceId": caller.instance_id, "privateDnsName": caller.private_dns_name,
                "networkInterfaceSet": {"item": [{"interfaceType": kind} for kind in kinds]}}}}}}
        elif action == "DescribeInstanceTypes":
            name = form.get("InstanceType.1")
            if name not in self.instance_types:
                return ec2_error(request, 400, "InvalidInstanceType", "No such instance type")
            interfaces, addresses = self.instance_types[name]
            card = {"networkCardIndex": 0, "maximumNetworkInterfaces": interfaces}
            result = {"instanceTypeSet": {"item": {"instanceType": name, "networkInfo": {
                "maximumNetworkInterfaces": interfaces, "defaultNetworkCardIndex": 0,
                "networkCards": {"item": card}, "ipv4AddressesPerInterface": addresses}}}}
        else:
            return ec2_error(request, 400, "InvalidAction", f"The lab has no {action}")
        request.reply(200, xml(f"{action}Response", result))

    def ecr(self, request, caller):
        action = request.headers.get("X-Amz-Target", "").rpartition(".")[2]
        self.calls.append(Call(request.client, action))
        if action != "GetAuthorizationToken":
            return json_error(request, 400, "UnknownOperationException", f"The lab has no {action}")
        request.reply(200, {"authorizationData": [{
            "authorizationToken": base64.b64encode(f"AWS:{self.ecr_password}".encode()).decode(),
            "expiresAt": time.time() + 12 * 3600}]})

    def signal(self, request, caller):
        form = dict(parse_qsl(request.body.decode()))
        action = form.pop("Action")
        self.calls.append(Call(request.client, action, form))
        if action == "CompleteLifecycleAction":
            # One action waits for each change of the instance's state.
            waiting = (caller.instance_id, caller.metadata.get(LIFECYCLE_STATE))
            if waiting in self.completed_actions:
                return query_error(request, 400, "ValidationError", "No active Lifecycle Action "
                                   f"found with instance ID {caller.instance_id}")
            self.completed_actions.add(waiting)
        result = ({"AutoScalingInstances": {"member": {"AutoScalingGroupName": GROUP}}}
                  if action == "DescribeAutoScalingInstances" else {})
        request.reply(200, xml(f"{action}Response", {f"{action}Result": result}))

    def parameters_of(self, node, action):
        return [call.parameters for call in self.calls if call[:2] == (node.ip, action)]

    def add_bucket(self, name, folder):
        """An S3 bucket that holds the folder's files, by host name and by path."""
        for hosts, prefix in ((f"{name}.s3*.amazonaws.com", "/"), ("s3*.amazonaws.com", f"/{name}")):
            def answer(request, caller, prefix=prefix):
                self.s3(request, Path(folder), request.path.removeprefix(prefix).lstrip("/"))
            self.route(hosts, "s3", answer, s3_error, prefix)

    def s3(self, request, folder, key):
        self.calls.append(Call(request.client, "GetObject" if key else "ListObjectsV2"))
        if not key:
            files = sorted((str(path.relative_to(folder)), path.stat()) for path in folder.rglob("*")
                           if path.is_file())
            found = [{"Key": name, "Size": status.st_size, "ETag": f'"{status.st_mtime_ns:x}"'}
                     for name, status in files if name.startswith(request.query.get("prefix", ""))]
            request.reply(200, xml("ListBucketResult", {"IsTruncated": "false", "Contents": found}))
        elif file_below(folder, key).is_file():
            request.reply_file(file_below(folder, key))
        else:
            s3_error(request, 404, "NoSuchKey", "The specified key does not exist.")
