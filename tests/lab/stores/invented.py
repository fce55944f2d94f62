"""For the demo: a small stand-in for each model that a document names."""
import re

from .hub import Hub
from .secret_stores import SecretStores

USUAL_FILES = ["config.json", "model.safetensors"]


def files_of(model):
    """With one for each glob of `include`, so that they select something."""
    names = [re.sub(r"\[(.).*?\]", r"\1", re.sub(r"/$", "/file", glob))
             .replace("*", "model").replace("?", "1")
             for glob in model.get("include", [])]
    return {name: f"a stand-in for {name}\n".encode() for name in names or USUAL_FILES}


def invent_models(lab, models):
    trees = {}
    if any(model.get("source", "").startswith("hf://") for model in models):
        hub, secret_stores = Hub(lab), SecretStores(lab)
    for model in models:
        scheme, _, place = model.get("source", "").partition("://")
        if scheme == "s3":
            bucket, _, prefix = place.partition("/")
            folder = lab.folder / "models" / bucket
            for name, content in files_of(model).items():
                (folder / prefix / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / prefix / name).write_bytes(content)
            lab.aws.add_bucket(bucket, folder)
        elif scheme == "hf":
            name, _, revision = place.partition("@")
            tree = trees.setdefault(name.lower(), {})
            tree.update(files_of(model))
            repository = hub.repositories.get(name.lower()) or hub.repository(tree, name=name)
            repository.commit(tree, branch=revision)
            if secret := model.get("tokenFrom"):
                region = secret.split(":")[3] if secret.startswith("arn:") else "us-west-2"
                secret_stores.put_parameter(secret, hub.stranger_token, region)
                secret_stores.put_secret(hub.stranger_token, region, secret)
