# shellcheck shell=bash
# Sourced by the commands that set themselves up on a fresh Debian 12.

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${GPUBOOT_LAB_CACHE:-/var/cache/gpuboot-lab}
# Outside the repository, which would otherwise fill with files that belong to root.
builds=$cache/build-$(cksum <<<"$repository" | cut -d' ' -f1)
export PYTHONDONTWRITEBYTECODE=1

build_packages=(
    gcc libc6-dev cmake ninja-build pkg-config protobuf-c-compiler libacl1-dev libarchive-dev
    libcjson-dev libcurl4-openssl-dev libexpat1-dev libisal-dev liblzma-dev libnghttp2-dev
    libprotobuf-c-dev libssl-dev libsystemd-dev libyaml-dev libzstd-dev zlib1g-dev)
# shellcheck disable=SC2034 # The scripts that source this use it.
lab_packages=(
    ca-certificates debian-archive-keyring gpg gpg-agent iproute2 mmdebstrap python3-botocore
    python3-cryptography python3-yaml)

require_root() {
    if ((EUID != 0)); then
        echo "$0: the lab needs root for its namespaces; run it with sudo" >&2
        exit 2
    fi
}

# Installs the packages for the build, and those that are named.
install_packages() {
    local name missing=()
    for name in "${build_packages[@]}" "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] ||
            missing+=("$name")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Installing ${missing[*]}" >&2
    quietly apt-get update || echo "Going on with the package lists as they are" >&2
    DEBIAN_FRONTEND=noninteractive quietly apt-get install -y --no-install-recommends \
        -o DPkg::Lock::Timeout=300 "${missing[@]}"
}

# Shows a command's output only if it fails.
quietly() {
    local output
    output=$("$@" 2>&1) || {
        echo "$output" >&2
        return 1
    }
}

# build NAME [CMAKE OPTION...] builds in $builds/NAME.
build() {
    local folder=$builds/$1
    shift
    mkdir -p "$folder"
    quietly flock "$folder" cmake -S "$repository" -B "$folder" -G Ninja "$@" &&
        quietly flock "$folder" cmake --build "$folder"
}
