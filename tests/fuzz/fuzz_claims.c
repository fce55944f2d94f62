/* A ResourceClaim, whose config any user of the cluster can write. */
#include "fuzz.h"
#include "offer/dra_claim.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO_JSON cJSON *claim = cJSON_Parse(text);
    AUTO_JSON cJSON *devices = cJSON_Parse("[{\"name\":\"gpu-0\"},{\"name\":\"gpu-1\"}]");
    AUTO_JSON cJSON *faults = cJSON_Parse("{\"gpu-1\":{\"message\":\"m\",\"fix\":\"f\"}}");
    for (int uses_mps = 0; uses_mps < 2; uses_mps++) {
        Error err = {0};
        if (dra_claim_check(claim, &(DraStock){devices, faults, uses_mps}, &err) < 0) {
            REQUIRE(*err.message && *err.fix);
            continue;
        }
        /* What the socket then takes for granted. */
        const cJSON *results = json_at(claim, "status.allocation.devices.results"), *result = NULL;
        cJSON_ArrayForEach (result, results)
            REQUIRE(!dra_result_is_ours(result) ||
                    (json_string(result, "request") &&
                     text_after(json_string(result, "device"), "gpu-")));
    }
    return 0;
}
