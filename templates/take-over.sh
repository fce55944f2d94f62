# shellcheck shell=bash
# Takes a stock EKS image over from nodeadm. The lines before this say where gpuboot is.

# nodeadm is stopped first: it cannot read a GpuNode, so it would join the node without its taints.
mkdir -p /etc/gpuboot /etc/systemd/system/nodeadm-run.service.d /opt
touch /etc/gpuboot/enabled
printf '[Unit]\nConditionPathExists=!/etc/gpuboot/enabled\n' \
    >/etc/systemd/system/nodeadm-run.service.d/gpuboot.conf
systemctl daemon-reload

fail() {
    echo "gpuboot: FAILED install: $1" | tee /dev/console >&2
    exit 1
}

fetch() {
    if [[ ${url:?} == s3://* ]]; then
        local object=${url#s3://}
        aws s3api get-object --bucket="${object%%/*}" --key="${object#*/}" "$1" >/dev/null
    else
        # On standard input, where no other process sees a signed URL.
        local escaped=${url//\\/\\\\}
        curl --fail --silent --show-error --location --globoff --connect-timeout 10 \
            --max-time 120 --output "$1" --config - <<<"url = \"${escaped//\"/\\\"}\""
    fi
}

[[ $url != s3://* ]] || command -v aws >/dev/null ||
    fail "this image has no AWS CLI to fetch ${shown_url:?}; give an https:// URL"
work=$(mktemp -d /opt/.gpuboot-XXXXXX)
trap 'rm -rf "$work"' EXIT
pause=1
until fetch "$work/archive" 2>"$work/errors"; do
    # A role that was just attached is denied at first, so every failure gets a minute.
    ((SECONDS < 60)) || fail "could not fetch $shown_url: $(tail -n1 "$work/errors"); check the\
 URL, the node's route to it and, for S3, the role's s3:GetObject"
    sleep "$((RANDOM % pause)).$((RANDOM % 10))"
    ((pause > 8)) || ((pause *= 2))
done
sha256sum --check --status <<<"${sha256:?}  $work/archive" ||
    fail "$shown_url does not have the SHA-256 checksum $sha256; correct one of the two"

mkdir -m 755 "$work/tree"
tar -xzf "$work/archive" --strip-components=1 --no-same-owner -C "$work/tree" ||
    fail "could not unpack $shown_url; name gpuboot's .tar.gz, on a volume with room for it"
"$work/tree/bin/gpuboot" --version ||
    fail "gpuboot does not start on this image; use the tarball for $(uname -m)"
rm -rf /opt/gpuboot
mv "$work/tree" /opt/gpuboot
ln -sfn /opt/gpuboot/bin/gpuboot /usr/bin/gpuboot
/opt/gpuboot/bin/gpuboot install
