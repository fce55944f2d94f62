/* What the document says of the GPUs' checks, and the user's own checks. */
#pragma once

#include "format/json.h"

#define CHECK_POLICY_NAMES "require warn"
#define CHECK_DEFAULT_TIMEOUT "2m"

typedef struct HealthConfig {
    bool is_deep;
    bool is_strict;
    bool withdraws_node;
    StringList ignored_xids; /* in decimal */
} HealthConfig;

HealthConfig health_config_open(const cJSON *section);
bool health_ignores_xid(const HealthConfig *health, unsigned long long xid);

typedef struct UserCheck {
    const char *name;
    StringList command;
    bool only_warns;
    int64_t timeout_ms;
} UserCheck;

/* The view of an entry of spec.checks, into which it points. */
UserCheck user_check_open(const cJSON *entry);
