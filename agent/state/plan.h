/* The Config and Facts of this boot, which `init` publishes for `serve` and its children. */
#pragma once

#include "types/config.h"
#include "types/facts.h"

int plan_publish(const Config *config, const Facts *facts, Error *err);
/*
 * Fails with -ENOENT before there is a plan. The first one lacks what the cluster and identity
 * steps find; it is replaced once both have ended.
 */
int plan_read(Config *ret_config, Facts *ret_facts, Error *err);
