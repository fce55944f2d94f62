#include "types/health.h"

#include "base/duration.h"

HealthConfig health_config_open(const cJSON *section)
{
    HealthConfig view = {text_equal(json_string(section, "depth"), "deep"),
                         json_bool(section, "strict", false),
                         .withdraws_node = text_equal(json_string(section, "withdraw"), "node")};
    const cJSON *xids = json_member(section, "ignoreXids"), *xid = NULL;
    cJSON_ArrayForEach (xid, xids)
        list_printf(&view.ignored_xids, "%d", xid->valueint);
    return view;
}

bool health_ignores_xid(const HealthConfig *health, unsigned long long xid)
{
    AUTO_FREE char *text = xasprintf("%llu", xid);
    return list_contains(&health->ignored_xids, text);
}

UserCheck user_check_open(const cJSON *entry)
{
    const char *timeout = json_string(entry, "timeout");
    UserCheck view = {json_string(entry, "name"),
                      .only_warns = text_equal(json_string(entry, "policy"), "warn")};
    json_strings(entry, "command", &view.command);
    (void)duration_parse(timeout ? timeout : CHECK_DEFAULT_TIMEOUT, &view.timeout_ms);
    return view;
}
