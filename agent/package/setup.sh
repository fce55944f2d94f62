# shellcheck shell=bash
# Sourced by the commands that build gpuboot on a fresh Debian 12.

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=/var/cache/gpuboot-lab
((EUID == 0)) || cache=${XDG_CACHE_HOME:-$HOME/.cache}/gpuboot-lab
cache=$(realpath -m "${GPUBOOT_LAB_CACHE:-$cache}")
# Outside the repository, which would otherwise fill with files that belong to root.
builds=$cache/build-$(cksum <<<"$repository" | cut -d' ' -f1)

build_tools=(gcc cmake ninja-build pkg-config protobuf-c-compiler)
# Their code is linked in or bundled, so the packages carry their notices.
shipped_libraries=(
    libacl1-dev libarchive-dev libcjson-dev libisal-dev liblzma-dev libnghttp2-dev
    libprotobuf-c-dev libxxhash-dev libyaml-dev libzstd-dev zlib1g-dev)
host_libraries=(libc6-dev libcurl4-openssl-dev libexpat1-dev libssl-dev libsystemd-dev)

fail() {
    echo "$0: $1" >&2
    exit "${2:-1}"
}

# Installs the packages for the build, and those that are named.
install_packages() {
    local name missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get)
    for name in "${build_tools[@]}" "${shipped_libraries[@]}" "${host_libraries[@]}" "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] ||
            missing+=("$name")
    done
    ((${#missing[@]} > 0)) || return 0
    ((EUID == 0)) || apt=(sudo "${apt[@]}")
    echo "Installing ${missing[*]}" >&2
    quietly "${apt[@]}" update || echo "Going on with the package lists as they are" >&2
    quietly "${apt[@]}" install -y --no-install-recommends -o DPkg::Lock::Timeout=300 \
        "${missing[@]}" || fail "could not install ${missing[*]}; install them as root on Debian 12"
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
