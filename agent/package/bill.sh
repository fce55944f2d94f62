# shellcheck shell=bash disable=SC2154 # agent/package/build sets the variables.
# The SPDX bill of materials of one architecture's release files.

# A line for each library: how it comes, its Debian package, version and source.
list_libraries() {
    # shellcheck disable=SC2016 # dpkg expands them.
    local package format='${Package} ${Version} ${source:Package}\n'
    for package in "${shipped_libraries[@]}"; do
        describe "shipped $format" "$package"
    done
    for package in "${image_packages[@]}"; do
        describe "image $format" "$package"
    done
}

make_bill() {
    local name=gpuboot-$version-linux-$architecture files
    files=$(cd "$made" && sha256sum -- *"$architecture".* *_"${debian_name[$architecture]}".deb)
    jq -n --from-file "$here/bill.jq" --arg name "$name" --arg version "$version" \
        --arg architecture "${debian_name[$architecture]}" --argjson time "$SOURCE_DATE_EPOCH" \
        --arg files "$files" --arg libraries "$(list_libraries)" >"$made/$name.spdx.json"
}
