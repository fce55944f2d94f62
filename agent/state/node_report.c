#include "state/node_report.h"

#include "format/json.h"
#include "state/files.h"

int node_report_publish(const NodeReport *report, Error *err)
{
    AUTO_JSON cJSON *json = cJSON_CreateObject();

    cJSON_AddBoolToObject(json, "registered", report->registered);
    cJSON_AddBoolToObject(json, "ready", report->ready);
    if (report->obstacle.code != 0) {
        cJSON *obstacle = json_ensure_object(json, "obstacle");
        cJSON_AddNumberToObject(obstacle, "code", report->obstacle.code);
        json_set_string(obstacle, "message", report->obstacle.message);
        json_set_string(obstacle, "fix", error_remedy(&report->obstacle));
    }
    return json_write_file(NODE_REPORT_PATH, json, 0644, err);
}

void node_report_read(NodeReport *ret)
{
    AUTO_JSON cJSON *json = NULL;
    Error err = {0};

    *ret = (NodeReport){0};
    if (json_read_file(NODE_REPORT_PATH, &json, &err) < 0)
        return;

    ret->registered = json_bool(json, "registered", false);
    ret->ready = json_bool(json, "ready", false);

    const char *message = json_string(json, "obstacle.message");
    const char *fix = json_string(json, "obstacle.fix");
    if (message) {
        error_store(&ret->obstacle, (int)json_int(json, "obstacle.code", -EIO), false, "%s",
                    message);
        error_store_fix(&ret->obstacle, true, "%s", fix ? fix : "");
    }
}
