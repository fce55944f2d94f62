"""Turns what a user would launch on AWS into the userData of a node in the lab."""
import ipaddress
import re
import shlex
from urllib.parse import urlsplit

import yaml

from .launchers import as_karpenter, serve_tarball, tarball_of_the_build
from .userdata import mime, point_at
from .web import Proxy

TAKE_OVER = re.compile(r"^url=(?P<url>.*)\nshown_url=.*\nsha256=(?P<sha256>.*)\n"
                       r"(?=(?s:.*?)^# Takes a stock EKS image over)", re.M)
PROXY = re.compile(r"""(?i)(\bhttps?_proxy["']?\s*[=:]\s*["']?)https?://[^\s"',}]+""")


def find_object(data, kind):
    try:
        return next((each for each in yaml.safe_load_all(data)
                     if isinstance(each, dict) and each.get("kind") == kind), None)
    except (yaml.YAMLError, ValueError):
        return None


def first_instance_type(data):
    """Of a NodePool that names types; else None."""
    pool = find_object(data, "NodePool")
    requirements = pool["spec"]["template"]["spec"].get("requirements", []) if pool else []
    return next((each["values"][0] for each in requirements
                 if (each["key"], each["operator"]) == ("node.kubernetes.io/instance-type", "In")), None)


def as_launched(lab, data):
    """Karpenter's objects become the userData that it would launch with."""
    node_class = find_object(data, "EC2NodeClass")
    if not node_class:
        return data
    pool = find_object(data, "NodePool") or {"metadata": {"name": "demo"}, "spec": {"template": {"spec": {}}}}
    own = node_class["spec"].get("userData") or "#!/bin/sh\n"
    node_class["spec"]["userData"] = own if re.match("(?i)mime-version:|content-type:", own) else mime(own)
    return as_karpenter(lab, pool, node_class)


def for_the_lab(lab, data):
    text = point_at(lab.cluster, as_launched(lab, data))
    # No stand-in can have the digest of the real image.
    return PROXY.sub(rf"\1{Proxy.url}", re.sub(r"@sha256:[0-9a-f]{64}", "", text))


def is_in_reach(url):
    """Every name leads to the lab, but only on the usual ports. An address leads nowhere."""
    try:
        return not ipaddress.ip_address(urlsplit(url).hostname)
    except ValueError:
        return url.startswith("s3://") or not urlsplit(url).port


def supply_tarball(lab, user_data):
    """Serves the build where a take-over script looks. Gives the userData, and that URL or None."""
    found = TAKE_OVER.search(user_data.replace("\r\n", "\n"))
    if not found:
        return user_data, None
    given, = shlex.split(found["url"])
    url = given if is_in_reach(given) else "https://artifacts.example/gpuboot.tar.gz"
    tarball, checksum = tarball_of_the_build(lab)
    serve_tarball(lab, url, tarball)
    return (user_data.replace(f"\nurl={found['url']}", f"\nurl={shlex.quote(url)}", 1)
            .replace(f"\nsha256={found['sha256']}", f"\nsha256={checksum}", 1)), url
