/* TOML, which must read back as it was written, and hosts.toml on top of it. */
#include "format/toml.h"
#include "fuzz.h"
#include "image/registry/hosts.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = xstrndup((const char *)data, size);
    AUTO_JSON cJSON *table = NULL;
    AUTO_JSON cJSON *again = NULL;
    AUTO_HOSTS HostList hosts = {0};
    Error err = {0};
    (void)hosts_parse(text, "/nowhere", "registry.example", &hosts, &err);
    if (toml_parse(text, &table, NULL, &err) < 0)
        return 0;
    AUTO_FREE char *written = toml_format(table);
    if (strlen(written) <= TOML_SIZE_LIMIT)
        REQUIRE(toml_parse(written, &again, NULL, &err) == 0);
    return 0;
}
