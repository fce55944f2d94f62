# shellcheck shell=bash disable=SC2154 # agent/package/build sets the variables.
# An OCI image of gpuboot and the libraries that it loads, with no shell, made with tar and jq.

# add_library NAME copies it and all that it needs, and notes its package in image_packages.
add_library() {
    local path=$architecture-linux-gnu/$1 file list
    [[ -e $root/usr/lib/$path || -e $root/usr/lib/gpuboot/$1 ]] && return
    file=$sysroot/usr/lib/$path
    [[ -e $file ]] || file=$sysroot/lib/$path
    install -D -m 755 "$file" "$root/usr/lib/$path"
    list=$(grep -lxF -e "/lib/$path" -e "/usr/lib/$path" "$sysroot"/var/lib/dpkg/info/*.list) ||
        fail "$file is in no Debian package; remove it, and install Debian's own"
    list=${list##*/}
    [[ " ${image_packages[*]} " == *" ${list%%[:]*} "* ]] || image_packages+=("${list%%[:]*}")
    add_needs "$file"
}

add_needs() {
    local name
    for name in $(objdump -p "$1" | awk '$1 == "NEEDED" { print $2 }'); do
        add_library "$name"
    done
}

fill_image() {
    local loader package gconv=usr/lib/$architecture-linux-gnu/gconv
    image_packages=()
    mkdir -p "$root"/{etc,work,usr/share/doc/gpuboot,var/lib/dpkg/status.d}
    cp -a "$tree/usr/bin" "$tree/usr/lib" "$root/usr"
    cp -a "$tree"/usr/share/doc/gpuboot/{LICENSE,licenses} "$root/usr/share/doc/gpuboot"
    ln -s usr/lib "$root/lib"
    add_needs "$root/usr/bin/gpuboot"
    loader=$(readelf -p .interp "$root/usr/bin/gpuboot" | grep -o '/lib.*')
    mkdir -p "$root${loader%/*}"
    ln -sr "$root/usr/lib/$architecture-linux-gnu/${loader##*/}" "$root$loader"
    # For a file that PowerShell has written.
    install -D -m 644 -t "$root/$gconv" "$sysroot/$gconv"/{UTF-16.so,gconv-modules}
    add_notices "$root/usr/share/doc/gpuboot/image-licenses" "${image_packages[@]}"
    cp /usr/share/common-licenses/{Apache-2.0,GPL-2,GPL-3,LGPL-3} "$root/usr/share/doc/gpuboot/image-licenses"
    # Where scanners look in an image that has no dpkg.
    printf 'ID=debian\nVERSION_ID="12"\nPRETTY_NAME="gpuboot on Debian 12"\n' >"$root/etc/os-release"
    for package in "${image_packages[@]}"; do
        # shellcheck disable=SC2016 # dpkg expands them.
        describe 'Package: ${Package}\nStatus: install ok installed\nArchitecture: ${Architecture}
Source: ${source:Package} (${source:Version})\nVersion: ${Version}\n' "$package" \
            >"$root/var/lib/dpkg/status.d/$package"
    done
}

pack() {
    tar -c --sort=name --owner=0 --group=0 --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" "$@"
}

# add_blob MEDIA-TYPE stores standard input, and prints its descriptor.
add_blob() {
    local digest
    digest=$(tee "$layout/blob" | sha256sum | cut -c-64)
    mv "$layout/blob" "$layout/blobs/sha256/$digest"
    jq -nc --arg type "application/vnd.oci.image.$1" --arg digest "sha256:$digest" \
        --argjson size "$(stat -c %s "$layout/blobs/sha256/$digest")" \
        '{mediaType: $type, $digest, $size}'
}

make_image() {
    local root=$work/image-$architecture layout=$work/layout-$architecture layer config manifest
    local platform="{\"architecture\": \"${debian_name[$architecture]}\", \"os\": \"linux\"}"
    fill_image
    mkdir -p "$layout/blobs/sha256"
    pack -f "$work/layer.tar" -C "$root" .
    layer=$(gzip -n <"$work/layer.tar" | add_blob layer.v1.tar+gzip)
    config=$(jq -nc --argjson platform "$platform" --argjson time "$SOURCE_DATE_EPOCH" \
        --arg version "$version" --arg plain "sha256:$(sha256sum <"$work/layer.tar" | cut -c-64)" '
        $platform + {created: ($time | todate), rootfs: {type: "layers", diff_ids: [$plain]},
            config: {Entrypoint: ["/usr/bin/gpuboot"], User: "65534:65534", WorkingDir: "/work",
                Env: ["PATH=/usr/bin"], Labels: {"org.opencontainers.image.version": $version}}}' |
        add_blob config.v1+json)
    manifest=$(jq -nc --argjson config "$config" --argjson layer "$layer" '{schemaVersion: 2,
        mediaType: "application/vnd.oci.image.manifest.v1+json", $config, layers: [$layer]}' |
        add_blob manifest.v1+json)
    echo '{"imageLayoutVersion": "1.0.0"}' >"$layout/oci-layout"
    jq -n --argjson manifest "$manifest" --argjson platform "$platform" --arg version "$version" '
        {schemaVersion: 2, manifests: [$manifest + {$platform, annotations: {
            "io.containerd.image.name": "docker.io/library/gpuboot:\($version)",
            "org.opencontainers.image.ref.name": $version}}]}' >"$layout/index.json"
    # `docker load` reads this one, unless Docker keeps its images in containerd.
    jq -n --argjson config "$config" --argjson layer "$layer" --arg version "$version" '
        def path: "blobs/" + (.digest | sub(":"; "/"));
        [{Config: ($config | path), Layers: [$layer | path], RepoTags: ["gpuboot:\($version)"]}]' \
        >"$layout/manifest.json"
    pack -f "$made/gpuboot-$version-linux-$architecture.oci.tar" -C "$layout" \
        blobs index.json manifest.json oci-layout
}
