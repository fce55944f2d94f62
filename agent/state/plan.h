/* The Config and Facts of this boot, which `init` publishes for `serve` and its children. */
#pragma once

#include "types/config.h"
#include "types/facts.h"

/* A digest of the config. */
typedef struct PlanId {
    char text[17];
} PlanId;

PlanId plan_id(const Config *config);
/* Empty for NULL. */
PlanId plan_id_from_text(const char *text);
bool plan_id_equal(PlanId a, PlanId b);

int plan_publish(const Config *config, const Facts *facts, Error *err);
/*
 * Fails with -ENOENT before there is a plan. The first one lacks what the cluster and identity
 * steps find; it is replaced once both have ended.
 */
int plan_read(Config *ret_config, Facts *ret_facts, Error *err);
