#include "state/unit_try.h"

#include "format/json.h"
#include "state/files.h"

static bool is_automatic;

void unit_try_begin(unsigned restarts)
{
    AUTO_JSON cJSON *last = NULL;
    AUTO_JSON cJSON *next = cJSON_CreateObject();
    Error ignored = {0};
    (void)json_read_file(UNIT_TRY_PATH, &last, &ignored);
    /* `systemctl restart` clears systemd's count or leaves it, by the state that it finds. */
    is_automatic = restarts > json_int(last, "restarts", 0);
    json_set_int(next, "restarts", restarts);
    (void)json_write_file(UNIT_TRY_PATH, next, 0644, &ignored);
}

bool unit_try_is_automatic(void)
{
    return is_automatic;
}
