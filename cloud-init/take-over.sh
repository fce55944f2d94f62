#!/bin/bash
# Takes a stock EKS image over from nodeadm. Add it to the userData as a text/x-shellscript part,
# with these two set to your copy of gpuboot.
url=https://artifacts.example/gpuboot
sha256=PUT_THE_CHECKSUM_HERE

# nodeadm is stopped first: it cannot read a GpuNode, so it would join the node without its taints.
mkdir -p /etc/gpuboot /etc/systemd/system/nodeadm-run.service.d
touch /etc/gpuboot/enabled
printf '[Unit]\nConditionPathExists=!/etc/gpuboot/enabled\n' \
    >/etc/systemd/system/nodeadm-run.service.d/gpuboot.conf
systemctl daemon-reload

fail() {
    echo "gpuboot: FAILED install: $1" | tee /dev/console >&2
    exit 1
}

program=$(mktemp /usr/bin/.gpuboot-XXXXXX)
trap 'rm -f "$program"' EXIT
curl --fail --silent --show-error --location --retry 6 --retry-all-errors --retry-max-time 240 \
    --connect-timeout 10 --max-time 120 --output "$program" "$url" ||
    fail "could not fetch ${url%%\?*}; check the URL, and the node's route to it"
echo "$sha256  $program" | sha256sum --check --status ||
    fail "${url%%\?*} does not have the SHA-256 checksum $sha256; correct one of the two"
chmod 755 "$program"
mv "$program" /usr/bin/gpuboot
/usr/bin/gpuboot --version ||
    fail "gpuboot does not start on this image; use the build for its CPU and libraries"
/usr/bin/gpuboot install
