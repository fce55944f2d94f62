"""The instance metadata service. It insists on version 2, and knows a node by its address."""
import json
import secrets
from datetime import datetime, timedelta, timezone

from .faults import strike
from .network import LAB_ADDRESS, SUBNET
from .signatures import EXPIRED_TOKEN
from .web import Server

PORT = 1338
ENDPOINT = f"http://{LAB_ADDRESS}:{PORT}"
ACCOUNT = "111122223333"
ROLE = "lab-node"


class Instance:
    """What AWS knows of a node."""

    def __init__(self, number, instance_type, user_data):
        self.efa_count = 0
        self.instance_id = f"i-0{secrets.token_hex(8)}"
        self.instance_type = instance_type
        self.user_data = user_data
        # None stands for whichever it first asks EKS about.
        self.cluster_name = "demo"
        self.region = "us-west-2"
        self.ip = f"{SUBNET}.{number}"
        self.mac = f"02:00:00:00:00:{number:02x}"
        self.private_dns_name = f"ip-{self.ip.replace('.', '-')}.{self.region}.compute.internal"
        self.zone = f"{self.region}a"
        # The name that the cluster's access entry gives this instance.
        self.name = self.private_dns_name
        self.metadata = {}
        # What the cluster takes its role for: "node", "user", or None without an access entry.
        self.access = "node"
        self.faults = []
        self.has_role = True
        # IMDS gives keys that have expired this many times, before it gives the instance's own.
        self.stale_keys_left = 0
        # A token of IMDS expires after this many requests, or never if that is 0.
        self.token_uses = 0
        self.tokens_given = 0
        self.key_id = f"ASIA{secrets.token_hex(8).upper()}"
        self.secret_key = secrets.token_urlsafe(30)
        self.session_token = f"lab/{secrets.token_urlsafe(700)}+=="


def role_documents(instance):
    stale = instance.stale_keys_left > 0
    expiry = datetime.now(timezone.utc) + timedelta(hours=-1 if stale else 6)
    return {
        "iam/security-credentials": ROLE,
        f"iam/security-credentials/{ROLE}": json.dumps({
            "Code": "Success", "Type": "AWS-HMAC", "AccessKeyId": instance.key_id,
            "SecretAccessKey": instance.secret_key,
            "Token": EXPIRED_TOKEN if stale else instance.session_token,
            "Expiration": expiry.strftime("%Y-%m-%dT%H:%M:%SZ")})}


def documents(instance):
    interface = f"network/interfaces/macs/{instance.mac}"
    metadata = {
        "instance-id": instance.instance_id,
        "instance-type": instance.instance_type,
        "local-hostname": instance.private_dns_name,
        "local-ipv4": instance.ip,
        "mac": instance.mac,
        "placement/region": instance.region,
        "placement/availability-zone": instance.zone,
        "placement/availability-zone-id": "usw2-az1",
        "services/domain": "amazonaws.com",
        "services/partition": "aws",
        f"{interface}/local-ipv4s": instance.ip,
        f"{interface}/vpc-ipv4-cidr-blocks": f"{SUBNET}.0/24",
        **(role_documents(instance) if instance.has_role else {}),
        **instance.metadata}
    return {
        "/latest/user-data": instance.user_data,
        "/latest/dynamic/instance-identity/document": json.dumps({
            "accountId": ACCOUNT, "availabilityZone": instance.zone, "imageId": "ami-0123456789",
            "instanceId": instance.instance_id, "instanceType": instance.instance_type,
            "privateIp": instance.ip, "region": instance.region}),
        **{f"/latest/meta-data/{path}": value for path, value in metadata.items()}}


class Imds:
    def __init__(self, network, instances):
        self.instances = instances
        self.token_uses = {}
        network.serve(lambda: Server(PORT, self.answer))

    def answer(self, request):
        if strike(self.instances, request):
            return None
        if (request.method, request.path) == ("PUT", "/latest/api/token"):
            return self.give_token(request)
        instance = self.instances[request.client]
        token = (request.client, request.headers["X-aws-ec2-metadata-token"])
        if token not in self.token_uses or 0 < instance.token_uses <= self.token_uses[token]:
            return request.reply(401)
        self.token_uses[token] += 1
        document = documents(instance).get(request.path.rstrip("/"))
        if request.path.endswith(ROLE) and instance.stale_keys_left:
            instance.stale_keys_left -= 1
        request.reply(200, document) if document else request.reply(404)

    def give_token(self, request):
        header = "X-aws-ec2-metadata-token-ttl-seconds"
        lifetime = request.headers.get(header, "")
        if not lifetime.isdigit() or not 1 <= int(lifetime) <= 21600:
            return request.reply(400)
        token = secrets.token_urlsafe()
        self.token_uses[request.client, token] = 0
        self.instances[request.client].tokens_given += 1
        request.reply(200, token, {header: lifetime})
