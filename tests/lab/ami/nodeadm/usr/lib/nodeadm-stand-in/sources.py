"""Finds, decodes and merges NodeConfigs as nodeadm's configprovider does."""
import base64
import binascii
import email
import gzip
import tomllib
from pathlib import Path

import yaml

import cloud
from toml_text import toml_text

# Go ignores a key that it does not know, and refuses a value of another type.
SPEC_TYPES = {
    "cluster": {"name": str, "apiServerEndpoint": str, "certificateAuthority": str, "cidr": str,
                "enableOutpost": bool, "id": str},
    "containerd": {"config": str, "baseRuntimeSpec": dict},
    "instance": {"localStorage": {"strategy": str, "mountPath": str, "disabledMounts": [str]},
                 "environment": {"*": {"*": str}},
                 "network": {"nameservers": [str], "domains": [str]}},
    "kubelet": {"config": dict, "flags": [str], "maxPodsExpression": str},
    "featureGates": {"*": bool}}


class Undecodable(ValueError):
    pass


def typed(value, kind):
    if not isinstance(value, kind if isinstance(kind, type) else type(kind)):
        raise Undecodable(f"failed to decode node config, cannot unmarshal {type(value).__name__}")
    if isinstance(kind, list):
        return [typed(item, kind[0]) for item in value]
    if isinstance(kind, dict):
        return {key: typed(member, kind.get(key, kind.get("*"))) for key, member in value.items()
                if member is not None and (key in kind or "*" in kind)}
    return value


def unwrap(data):
    try:
        data = base64.b64decode(data.translate(None, b"\r\n"), validate=True)
    except binascii.Error:
        pass
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def decode(data):
    """Only the first YAML document counts."""
    try:
        document = next(yaml.safe_load_all(data), None)
    except yaml.YAMLError as error:
        raise Undecodable(f"failed to decode node config, {error}") from error
    if not isinstance(document, dict) or (document.get("apiVersion"), document.get("kind")) != (
            "node.eks.aws/v1alpha1", "NodeConfig"):
        raise Undecodable("failed to decode node config, no such kind is registered")
    return typed(document.get("spec") or {}, SPEC_TYPES)


def specs_in(data):
    message = email.message_from_bytes(data)
    if not message.is_multipart():
        return [decode(data)]
    return [decode(unwrap(part.get_payload(decode=True))) for part in message.get_payload()
            if part.get_content_type() == "application/node.eks.aws"]


def merge(base, over):
    return {**base, **{
        key: merge(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict)
        else value for key, value in over.items()}}


def merge_specs(base, over):
    merged = merge(base, over)
    flags = [spec.get("kubelet", {}).get("flags") for spec in (base, over)]
    if all(flags):
        merged["kubelet"]["flags"] = flags[0] + flags[1]
    texts = [spec.get("containerd", {}).get("config") for spec in (base, over)]
    if all(texts):
        merged["containerd"]["config"] = toml_text(merge(*map(tomllib.loads, texts)))
    return merged


def specs_of(source):
    if source != "imds://user-data":
        return [spec for path in sorted(Path(source.removeprefix("file://")).iterdir())
                if path.suffix.lower() in (".yaml", ".yml", ".json")
                for spec in specs_in(path.read_bytes())]
    try:
        return specs_in(unwrap(cloud.metadata("user-data")))
    except Undecodable as error:
        # One bad part loses the whole userData, with no more than a warning.
        cloud.log(f"warn Encountered error in config provider: {error}")
        return []


def read(sources):
    """The merged spec, or None if there is no NodeConfig."""
    merged = None
    for spec in (spec for source in sources for spec in specs_of(source)):
        merged = merge_specs(merged or {}, spec)
    return merged
