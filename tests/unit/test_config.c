#include "config/load.h"
#include "unit.h"

static const char user_data[] =
    "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=\"//\"\n\n--//\n"
    "Content-Type: application/vnd.gpuboot\n\napiVersion: gpuboot/v1\nkind: GpuNode\nspec:\n"
    "  cluster: {name: demo, cidr: 10.100.0.0/16}\n  images: [a, {name: b, policy: require}]\n"
    "  gpu: {mig: {profile: [1g.5gb]}, driver: {version: \">=535\"}}\n"
    "  kubelet: {labels: {a: {imds: b}}, taints: [\"a=b:NoSchedule\"], config: {clusterDNS: [a]}}\n"
    "  instance: {environment: {default: {A: b}}}\n  containerd: {config: \"a = [1]\"}\n"
    "--//\nContent-Type: text/cloud-config\nContent-Transfer-Encoding: quoted-printable\n\n"
    "#cloud-config\nruncmd: [[ctr, -n, k8s.io, i, pull, c=64]]\n"
    "--//\nContent-Type: text/x-shellscript\n\n#!/bin/bash\nF=/etc/kubernetes/kubelet/"
    "kubelet-config.json; A=(1 2)\nf() { case $1 in a) echo \"${A[@]}\";; esac; }\n"
    "for i in $(f a); do [ -n \"$i\" ] && crictl pull d:$i; done\ncat <<-E >/tmp/x\n\t$F `f`\nE\n"
    "/etc/eks/bootstrap.sh demo --kubelet-extra-args \"--max-pods=$((1 + 2)) --v ${V:-2}\"\n"
    "echo \"$(jq --arg a b '.podPidsLimit = 9 | .clusterDomain = $a' $F)\" >$F\n--//--\n";

static bool load(const char *text, size_t size, Config *ret, Diagnostics *diagnostics)
{
    AUTO_INPUTS ConfigInputs inputs = {0};
    config_inputs_add(&inputs, "user-data", text, size);
    return config_load(&inputs, &(LoadOptions){.read_scripts = true, .lists_left_behind = true},
                       ret, diagnostics);
}

static void every_damaged_copy_is_loaded_or_refused_with_a_fix(void **state)
{
    static const char noise[] = "\n\0\t \"'`$(){}[]<>|&;:-=#*\\/a1\x01\xff";
    uint64_t seed = 1;
    int valid = 0;
    (void)state;
    for (int round = 0; round < 6000; round++) {
        char text[sizeof(user_data)];
        memcpy(text, user_data, sizeof(text));
        for (uint32_t count = random_below(&seed, 3) + 1; count > 0; count--)
            text[random_below(&seed, sizeof(text))] = noise[random_below(&seed, sizeof(noise) - 1)];

        AUTO_CONFIG Config config = {0};
        AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
        size_t size = round % 10 ? sizeof(text) - 1 : random_below(&seed, sizeof(text));
        valid += load(text, size, &config, &diagnostics);
        for (size_t i = 0; i < diagnostics.count; i++)
            assert_true(*diagnostics.items[i].message && *diagnostics.items[i].fix);
    }
    assert_in_range(valid, 500, 5500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_damaged_copy_is_loaded_or_refused_with_a_fix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
