"""Python reads TOML but does not write it."""
import json
import re


def key_text(key):
    return key if re.fullmatch(r"[\w-]+", key) else f"'{key}'"


def value_text(value):
    if isinstance(value, dict):
        return "{%s}" % ", ".join(f"{key_text(key)} = {value_text(each)}" for key, each in value.items())
    if isinstance(value, list):
        return f"[{', '.join(map(value_text, value))}]"
    return json.dumps(value)


def toml_text(table, path=()):
    values = "".join(f"{key_text(key)} = {value_text(value)}\n" for key, value in table.items()
                     if not isinstance(value, dict))
    header = f"\n[{'.'.join(map(key_text, path))}]\n" if path and (values or not table) else ""
    return header + values + "".join(toml_text(value, (*path, key)) for key, value in table.items()
                                     if isinstance(value, dict))
