/* gzip, base64, MIME, the documents, the kubelet's flags, cloud-config, shell and jq. */
#include "config/load.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_INPUTS ConfigInputs inputs = {0};
    AUTO_CONFIG Config config = {0};
    AUTO_DIAGNOSTICS Diagnostics diagnostics = {0};
    const LoadOptions options = {.read_scripts = true, .lists_left_behind = size % 2};
    config_inputs_add(&inputs, "user-data", data, size);
    bool valid = config_load(&inputs, &options, &config, &diagnostics);
    REQUIRE(valid == !diagnostics_first_error(&diagnostics));
    for (size_t i = 0; i < diagnostics.count; i++)
        REQUIRE(*diagnostics.items[i].message && *diagnostics.items[i].fix);
    return 0;
}
