#!/bin/bash
# Makes this machine an image that boots with gpuboot. Run it as root, as the last step of an image
# build on an EKS AMI. The machine needs no GPU.
set -euo pipefail

if (($# != 3)); then
    echo "usage: $0 PACKAGE GPUNODE INSTANCE-TYPE" >&2
    echo "PACKAGE is gpuboot's .rpm or .deb, and INSTANCE-TYPE what the image will run on." >&2
    exit 2
fi
package=$(realpath -e -- "$1")
document=$(realpath -e -- "$2")

case $package in
*.rpm) dnf install --assumeyes "$package" ;;
*.deb) apt-get install --yes "$package" ;;
*)
    echo "$0: $1 is neither an .rpm nor a .deb; name the one for this system" >&2
    exit 2
    ;;
esac
gpuboot prepare --config "$document" --instance-type "$3"
gpuboot install --no-start
