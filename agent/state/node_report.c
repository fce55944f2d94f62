#include "state/node_report.h"

#include "state/store.h"

int node_report_publish(const NodeReport *report, Error *err)
{
    AUTO_JSON cJSON *json = cJSON_CreateObject();
    json_set_string(json, "plan", report->plan.text);
    json_set_int(json, "timelineMs", report->timeline_ms);
    json_set_int(json, "pid", report->pid);
    json_set(json, "verdict", verdict_to_json(&report->verdict));
    cJSON_AddBoolToObject(json, "registered", report->registered);
    cJSON_AddBoolToObject(json, "ready", report->ready);
    json_set_int(json, "unwatchedSinceMs", report->unwatched_since_ms);
    if (report->obstacle.code != 0) {
        json_set(json, "obstacle", json_from_error(&report->obstacle));
        json_set_int(json_member(json, "obstacle"), "code", report->obstacle.code);
    }
    return store_write_news(NODE_REPORT_PATH, json, err);
}

void node_report_read(NodeReport *ret)
{
    AUTO_JSON cJSON *json = NULL;
    Error none = {0};
    (void)store_read(NODE_REPORT_PATH, &json, &none);
    *ret = (NodeReport){
        .plan = plan_id_from_text(json_string(json, "plan")),
        .timeline_ms = json_int(json, "timelineMs", 0),
        .pid = (pid_t)json_int(json, "pid", 0),
        .registered = json_bool(json, "registered", false),
        .ready = json_bool(json, "ready", false),
        .unwatched_since_ms = json_int(json, "unwatchedSinceMs", 0),
    };
    verdict_from_json(json_member(json, "verdict"), &ret->verdict);
    json_to_error(json_member(json, "obstacle"), &ret->obstacle);
    if (ret->obstacle.code != 0)
        ret->obstacle.code = (int)json_int(json, "obstacle.code", -EIO);
}

void node_report_clear(NodeReport *report)
{
    verdict_clear(&report->verdict);
}
