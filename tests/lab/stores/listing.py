"""ListObjectsV2: minio's pages, in S3's form."""
import base64
import json
import re
from urllib.parse import quote_plus, unquote_plus
from xml.etree import ElementTree

from harness.aws import s3_error, xml

NAMESPACE = "http://s3.amazonaws.com/doc/2006-03-01/"
# S3's tokens hold +, / and =, which a client must escape.
TOKEN_START = "1+/="


def make_token(minio_token, last_key):
    return TOKEN_START + base64.b64encode(json.dumps([minio_token, last_key]).encode()).decode()


def read_token(token):
    if not token.startswith(TOKEN_START):
        raise ValueError(token)
    return json.loads(base64.b64decode(token.removeprefix(TOKEN_START), validate=True))


def fields(element):
    return {child.tag.partition("}")[2]: child.text or "" for child in element}


def unlisted(bucket):
    """What minio may leave out. It does not list a/b while there is an object a."""
    return [*({"Key": key, "ETag": each.etag, "Size": each.size} for key, each in bucket.objects.items()),
            *bucket.extra_listing]


def described(bucket, entry, encode):
    stored = bucket.objects.get(entry["Key"])
    return {"Key": encode(entry["Key"]),
            "LastModified": entry.get("LastModified", "2025-01-01T00:00:00.000Z"), "ETag": entry["ETag"],
            **({"ChecksumAlgorithm": stored.algorithm, "ChecksumType": stored.checksum_type}
               if stored and stored.algorithm else {}),
            "Size": entry["Size"], "StorageClass": entry.get("StorageClass", "STANDARD")}


def document(result):
    text = xml("ListBucketResult", result).replace('"', "&quot;")
    # S3 writes control characters as references, though XML 1.0 forbids most of them.
    text = re.sub(r"[\x00-\x1f]", lambda found: f"&#x{ord(found[0]):x};", text)
    return '<?xml version="1.0" encoding="UTF-8"?>\n' + text.replace(">", f' xmlns="{NAMESPACE}">', 1)


def answer(request, bucket):
    asked = request.query
    if asked.get("list-type") != "2":
        return s3_error(request, 501, "NotImplemented", "The lab lists only with list-type=2")
    query, after = {**asked, "encoding-type": "url"}, asked.get("start-after", "")
    if "continuation-token" in asked:
        try:
            query["continuation-token"], after = read_token(asked["continuation-token"])
        except ValueError:
            return s3_error(request, 400, "InvalidArgument", "The continuation token provided is incorrect")
    with bucket.lock:
        relayed = bucket.minio.send("GET", bucket.name, query)
        others = [] if asked.get("delimiter") else unlisted(bucket)
    if relayed.status != 200:
        return request.reply(relayed.status, relayed.body, {"Content-Type": "application/xml"})
    root = ElementTree.fromstring(relayed.body)
    page, prefix = fields(root), asked.get("prefix", "")
    entries = {}
    for entry in map(fields, root.iterfind("{*}Contents")):
        entry["Key"] = unquote_plus(entry["Key"])
        entries[entry["Key"]] = entry
    last, is_truncated = max(entries, default=after), page["IsTruncated"] == "true"
    for entry in others:
        key = entry["Key"]
        if key.startswith(prefix) and key > after and (key <= last or not is_truncated):
            entries.setdefault(key, entry)

    def encode(text):
        return quote_plus(text, safe="/") if asked.get("encoding-type") == "url" else text
    folders = [{"Prefix": encode(unquote_plus(each.text))}
               for each in root.iterfind("{*}CommonPrefixes/{*}Prefix")]
    optional = {"ContinuationToken": asked.get("continuation-token"),
                "NextContinuationToken": is_truncated and make_token(page["NextContinuationToken"], last),
                "Delimiter": encode(asked.get("delimiter", "")), "EncodingType": asked.get("encoding-type")}
    body = document({
        "Name": bucket.name, "Prefix": encode(prefix),
        **{tag: text for tag, text in optional.items() if text},
        "KeyCount": len(entries) + len(folders), "MaxKeys": page["MaxKeys"],
        "IsTruncated": page["IsTruncated"],
        "Contents": [described(bucket, entries[key], encode) for key in sorted(entries)],
        "CommonPrefixes": folders})
    request.reply(200, body, {"Content-Type": "application/xml", "x-amz-bucket-region": bucket.region})
