# shellcheck shell=bash
# Sourced by the commands that set the lab up on a fresh Debian 12.

# shellcheck source=agent/package/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/../agent/package/setup.sh"
export PYTHONDONTWRITEBYTECODE=1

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
