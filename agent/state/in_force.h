/* The settings that this instance runs with, against which a later config is compared. */
#pragma once

#include "types/config.h"

typedef struct InForce {
    Config config;
    bool registered; /* the cluster has taken the node in with them */
} InForce;

/*
 * What the record lacks, as one from 0.1.0 lacks all but taints and sharing, is taken from this
 * boot's plan, or else from wanted.
 */
void in_force_load(const char *instance_id, const Config *wanted, InForce *ret);
int in_force_save(const char *instance_id, const Config *config, bool registered, Error *err);
void in_force_clear(InForce *in_force);
#define AUTO_IN_FORCE AUTO(in_force_clear)
