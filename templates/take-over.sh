# shellcheck shell=bash
# Takes a stock EKS image over from nodeadm.

# The lines before this say where gpuboot is. `generate` leaves the other comments out. With the
# argument "again" this is a later try, which has the CA and the proxy that other scripts set up.
self=$(realpath "$0")
pending=/etc/gpuboot/pending
others=

fail() {
    echo "gpuboot: FAILED install: $1" | tee /dev/console >&2
    exit 1
}

# This comes first, since nodeadm would join the node without what only a GpuNode can say.
stop_nodeadm() {
    mkdir -p /etc/gpuboot /etc/systemd/system/nodeadm-run.service.d /opt /run/gpuboot
    touch /etc/gpuboot/enabled
    printf '[Unit]\nConditionPathExists=!/etc/gpuboot/enabled\n' \
        >/etc/systemd/system/nodeadm-run.service.d/gpuboot.conf
    # By these copies gpuboot tells what the scripts change in nodeadm's files.
    install -dm700 /run/gpuboot/originals
    find /etc/{containerd,eks,kubernetes,soci*,systemd} /var/lib/kubelet -type f -size -99k \
        ! -cnewer /run/eks/nodeadm/config.json \
        -exec cp --parents -t /run/gpuboot/originals {} + 2>/dev/null
}

# The document's, the machine's, and those for the units whose work gpuboot does.
list_variables() {
    local unit
    env
    cat /etc/environment
    for unit in nodeadm-config nodeadm-run kubelet; do
        systemctl show -P EnvironmentFiles $unit | cut -d' ' -f1 | xargs -r cat
        systemctl show -P Environment $unit | xargs -n1
    done
    systemctl show-environment
}

# The first of each name counts. curl and the AWS CLI read a proxy in lower case.
take_route() {
    local name value imds=${AWS_EC2_METADATA_SERVICE_ENDPOINT#*//}
    while IFS='=' read -r name value; do
        [[ ${name,,} =~ ^(https?|no)_proxy$ ]] && name=${name,,} ||
            [[ $name =~ ^((AWS|CURL)_CA_BUNDLE|SSL_CERT_FILE)$ ]] || continue
        [[ -v $name ]] || export "$name=$value"
    done < <(list_variables 2>/dev/null |
        sed -E "s/^\s*(export\s+)?//; s/\s+$//; s/=[$]?([\"'])(.*)\1$/=\2/")
    [[ $no_proxy == '*' ]] ||
        export no_proxy="${no_proxy//\*/},169.254.169.254,fd00:ec2::254,${imds%%[:/]*}"
    # The AWS CLI has a list of CAs of its own, which lacks one that a script has installed.
    for name in /etc/ssl/certs/ca-{bundle,certificates}.crt; do
        [[ ! -e $name ]] || export AWS_CA_BUNDLE=${AWS_CA_BUNDLE:-$name}
    done
}

fetch() (
    take_route
    if [[ ${url:?} == s3://* ]]; then
        object=${url#s3://}
        AWS_MAX_ATTEMPTS=1 aws s3api get-object --cli-connect-timeout 5 --bucket="${object%%/*}" \
            --key="${object#*/}" "$1" >/dev/null
    else
        # On standard input, where no other process sees a signed URL.
        escaped=${url//\\/\\\\}
        curl --fail --silent --show-error --location --globoff --connect-timeout 5 \
            --max-time 120 --output "$1" --config - <<<"url = \"${escaped//\"/\\\"}\""
    fi
)

# The first line has the cause. A proxy that is malformed is quoted with its password.
cause() {
    grep -m1 . "$work/errors" | sed -E 's/(proxy[^:"'\'']*)[:"'\''].*/\1/I; s/\S*@//g'
}

# Tries again once the other scripts have run, or as soon as one of them calls for gpuboot.
put_off() {
    local name
    echo "gpuboot: trying again after the other scripts: $(cause)"
    touch $pending
    [[ -e /usr/bin/gpuboot ]] || for name in /usr/bin/{gpuboot,nodeadm} /etc/eks/bootstrap.sh; do
        [[ ! -e $name ]] || mv "$name" "$name.before-gpuboot"
        printf '#!/bin/bash\n# Written by gpuboot.\n%q again >&2 && exec %s "$@"\n' \
            "$self" "$name" >"$name"
        chmod 755 "$name"
    done
    systemd-run -q --no-block -u gpuboot-take-over -p After=cloud-final.service "$self" again
    exit
}

if [[ $1 == again ]]; then
    exec 9<"$self"
    flock 9
    [[ -e $pending ]] || exit 0
else
    stop_nodeadm
    others=$(find "${self%/*}" -maxdepth 1 -type f ! -samefile "$self")
fi
systemctl daemon-reload
[[ $url != s3://* ]] || command -v aws >/dev/null ||
    fail "this image has no AWS CLI to fetch ${shown_url:?}; give an https:// URL"
work=$(mktemp -d /opt/.gpuboot-XXXXXX)
trap 'rm -rf "$work"' EXIT
pause=1
until fetch "$work/archive" 2>"$work/errors"; do
    # A role that was just attached is denied at first, so a server that answers is asked again.
    [[ $others && ($? != @(22|254) || $SECONDS -gt 20) ]] && put_off
    ((SECONDS < 60)) || fail "could not fetch $shown_url: $(cause); check the URL, the node's \
route or proxy to it, that the node trusts its CA and, for S3, the role's s3:GetObject"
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
/opt/gpuboot/bin/gpuboot install && rm -f $pending
