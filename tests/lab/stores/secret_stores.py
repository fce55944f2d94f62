"""SSM's GetParameter and Secrets Manager's GetSecretValue."""
import base64
import json
import secrets
import time
import uuid

from harness.aws import Call, json_error
from harness.imds import ACCOUNT, ROLE

from . import endpoints

JSON = {"Content-Type": "application/x-amz-json-1.1"}


class SecretStores:
    def __init__(self, lab):
        self.lab = lab
        # Both by region and name. A secret is there by its ARN too.
        self.parameters = {}
        self.secrets = {}
        # Names and ARNs that the caller may not read.
        self.denied = set()
        self.urls = {}
        for service, variable, handler in (
                ("ssm", "AWS_ENDPOINT_URL_SSM", self.get_parameter),
                ("secretsmanager", "AWS_ENDPOINT_URL_SECRETS_MANAGER", self.get_secret)):
            lab.aws.route(f"{service}.*.amazonaws.com", service, handler, json_error)
            self.urls[variable] = endpoints.listen(lab, endpoints.checked(lab, service, handler, json_error))

    def environment(self):
        """For a program inside lab.network."""
        return {**endpoints.aws_environment(self.lab), **self.urls}

    def put_parameter(self, name, value, region=endpoints.REGION, secure=True):
        """Gives the ARN."""
        arn = f"arn:aws:ssm:{region}:{ACCOUNT}:parameter/{name.removeprefix('/')}"
        self.parameters[region, name] = self.parameters[region, arn] = {
            "ARN": arn, "DataType": "text", "LastModifiedDate": time.time(), "Name": name,
            "Type": "SecureString" if secure else "String", "Value": value, "Version": 1}
        return arn

    def put_secret(self, value, region=endpoints.REGION, name=None):
        """Gives the ARN. Bytes make a SecretBinary."""
        name = name or f"lab/token-{secrets.token_hex(4)}"
        arn = f"arn:aws:secretsmanager:{region}:{ACCOUNT}:secret:{name}-{secrets.token_hex(3)}"
        content = ({"SecretString": value} if isinstance(value, str)
                   else {"SecretBinary": base64.b64encode(value).decode()})
        self.secrets[region, name] = self.secrets[region, arn] = {
            "ARN": arn, "CreatedDate": time.time(), "Name": name, **content,
            "VersionId": str(uuid.uuid4()), "VersionStages": ["AWSCURRENT"]}
        return arn

    def look_up(self, request, caller, target, field, store):
        """The call's input and what it names, which may be None. Gives None if it has refused the call."""
        if (request.headers["X-Amz-Target"], request.headers["Content-Type"]) != (target, *JSON.values()):
            return json_error(request, 400, "UnknownOperationException", f"The lab has only {target}")
        try:
            asked = json.loads(request.body)
        except ValueError:
            return json_error(request, 400, "SerializationException", "The body is not JSON")
        service, _, action = target.partition(".")
        self.lab.aws.calls.append(Call(request.client, action, asked))
        if not asked.get(field):
            return json_error(request, 400, "ValidationException", f"{field} must not be null")
        found = store.get((endpoints.signed_region(request), asked[field]))
        if self.denied & {asked[field], *((found["ARN"], found["Name"]) if found else ())}:
            right = f"{service.removeprefix('Amazon').lower()}:{action}"
            return json_error(
                request, 400, "AccessDeniedException",
                f"User: arn:aws:sts::{ACCOUNT}:assumed-role/{ROLE}/{caller.instance_id} is not authorized to "
                f"perform: {right} on resource: {asked[field]} because no identity-based policy allows the "
                f"{right} action")
        return asked, found

    def get_parameter(self, request, caller):
        call = self.look_up(request, caller, "AmazonSSM.GetParameter", "Name", self.parameters)
        if not call:
            return None
        asked, parameter = call
        if not parameter:
            # It comes without a message.
            return request.reply(400, {"__type": "ParameterNotFound"}, JSON)
        if parameter["Type"] == "SecureString" and asked.get("WithDecryption") is not True:
            parameter = {**parameter, "Value": f"AQICAH{secrets.token_hex(91)}"}
        request.reply(200, {"Parameter": parameter}, JSON)

    def get_secret(self, request, caller):
        call = self.look_up(request, caller, "secretsmanager.GetSecretValue", "SecretId", self.secrets)
        if not call:
            return None
        _, secret = call
        if not secret:
            # With a capital, as in the service's model.
            return request.reply(400, {"__type": "ResourceNotFoundException",
                                       "Message": "Secrets Manager can't find the specified secret."}, JSON)
        request.reply(200, secret, JSON)
