#include "state/sent_signals.h"

#include "format/json.h"
#include "state/files.h"

static cJSON *read_signals(void)
{
    AUTO_JSON cJSON *signals = NULL;
    Error ignored = {0};
    (void)json_read_file(SENT_SIGNALS_PATH, &signals, &ignored);
    return cJSON_IsObject(signals) ? TAKE(signals) : cJSON_CreateObject();
}

bool sent_signals_contain(const char *name)
{
    AUTO_JSON cJSON *signals = read_signals();
    return json_member(signals, name) != NULL;
}

int sent_signals_add(const char *name, Error *err)
{
    AUTO_JSON cJSON *signals = read_signals();
    json_set(signals, name, cJSON_CreateTrue());
    return json_write_file(SENT_SIGNALS_PATH, signals, 0644, err);
}
