# An SPDX 2.3 document. bill.sh gives the variables.

def licenses: {
    acl: "LGPL-2.1-or-later", cjson: "MIT", libarchive: "BSD-2-Clause", libisal: "BSD-3-Clause",
    libyaml: "MIT", libzstd: "BSD-3-Clause OR GPL-2.0-only", nghttp2: "MIT",
    "protobuf-c": "BSD-2-Clause", xxhash: "BSD-2-Clause", zlib: "Zlib"};
# The others that are shipped are linked in.
def is_bundled: .source == "cjson" or .source == "libisal";
def from_the_host: ["expat", "glibc", "libcurl", "libsystemd", "openssl"];

def rows: split("\n") | map(split(" ") | map(select(. != "")));
def id: "SPDXRef-" + gsub("[^A-Za-z0-9.]"; "-");
def package($key): {SPDXID: ($key | id), downloadLocation: "NOASSERTION", filesAnalyzed: false} + .;
def relation($from; $type; $to):
    {spdxElementId: ($from | id), relationshipType: $type, relatedSpdxElement: ($to | id)};

($files | rows | map({checksum: .[0], name: .[1]})) as $files
| ($libraries | rows | map({how: .[0], name: .[1], version: .[2], source: .[3]})) as $libraries
| ($files[] | select(.name | endswith(".oci.tar"))) as $image
| {
    spdxVersion: "SPDX-2.3", dataLicense: "CC0-1.0", SPDXID: "SPDXRef-DOCUMENT", $name,
    documentNamespace: "https://spdx.org/spdxdocs/\($name)-\($files[0].checksum)",
    creationInfo: {created: ($time | todate), creators: ["Tool: gpuboot-\($version)"]},
    packages: [
        ({name: "gpuboot", versionInfo: $version, licenseDeclared: "Apache-2.0",
          primaryPackagePurpose: "APPLICATION"} | package("gpuboot")),
        ($files[] | {name, versionInfo: $version, packageFileName: .name,
            primaryPackagePurpose: (if . == $image then "CONTAINER" else "INSTALL" end),
            checksums: [{algorithm: "SHA256", checksumValue: .checksum}]} | package(.name)),
        ($libraries[] | . as $each | {name, versionInfo: .version, supplier: "Organization: Debian",
            primaryPackagePurpose: "LIBRARY", licenseDeclared: (licenses[.source] // "NOASSERTION"),
            externalRefs: [{referenceCategory: "PACKAGE-MANAGER", referenceType: "purl",
                referenceLocator: ("pkg:deb/debian/\(.name | @uri)@\(.version | @uri)"
                    + "?arch=\($architecture)&distro=debian-12&upstream=\(.source | @uri)")}]}
            | package($each.name)),
        (from_the_host[] | {name: ., primaryPackagePurpose: "LIBRARY",
            comment: "The host's own copy, which the host's updates patch."} | package("host-" + .name))
    ],
    relationships: [
        ($files[] | relation("DOCUMENT"; "DESCRIBES"; .name), relation(.name; "CONTAINS"; "gpuboot")),
        ($libraries[] | if .how == "image" then relation($image.name; "CONTAINS"; .name)
            else relation("gpuboot"; if is_bundled then "CONTAINS" else "STATIC_LINK" end; .name) end),
        (from_the_host[] | relation("gpuboot"; "DYNAMIC_LINK"; "host-" + .))
    ]
}
