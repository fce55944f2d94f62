"""Ports for a program inside the lab's network that is not on a node, and so has no DNS and no role."""
import re
from types import SimpleNamespace

from harness.imds import Instance
from harness.network import LAB_ADDRESS
from harness.signatures import Refused, signer_of_request
from harness.web import Server

REGION = "us-west-2"
# Kept out of lab.instances, which holds only nodes.
USER = Instance(1, None, None)


def listen(lab, answer, tls=True, address=LAB_ADDRESS):
    """The URL of a new port."""
    # A client names no address in its TLS greeting, so the certificate cannot be chosen by that.
    authority = SimpleNamespace(server_context=lambda host: lab.web.authority.server_context(address))
    with lab.network.inside():
        server = Server(0, answer, authority if tls else None, address)
    lab.network.serve(lambda: server)
    return f"{'https' if tls else 'http'}://{address}:{server.socket.getsockname()[1]}"


def signed_region(request):
    scope = re.search(r"Credential=[^/]*/\d+/([^/]+)/", request.headers.get("Authorization", ""))
    return scope[1] if scope else REGION


def checked(lab, service, handler, fail):
    """Like Aws.route, for a host name without a region: it takes the signature's word for that."""
    def answer(request):
        try:
            caller = signer_of_request({**lab.instances, LAB_ADDRESS: USER}, request,
                                       signed_region(request), service)
        except Refused as refusal:
            return fail(request, *refusal.answer_of(service), str(refusal))
        handler(request, caller)
    return answer


def aws_environment(lab):
    return {"AWS_ACCESS_KEY_ID": USER.key_id, "AWS_SECRET_ACCESS_KEY": USER.secret_key,
            "AWS_SESSION_TOKEN": USER.session_token, "AWS_REGION": REGION,
            "AWS_CA_BUNDLE": str(lab.web.authority.path),
            "AWS_EC2_METADATA_SERVICE_ENDPOINT": "http://127.0.0.1:9"}
