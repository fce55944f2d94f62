/* Removes what boots have fetched and mounted for models that the document no longer names. */
#pragma once

#include "types/config.h"

/* Where this instance has its models, and where it has had them. */
typedef struct ModelPlaces {
    const Config *config;
    const char *directory;
    const char *instance_id;
} ModelPlaces;

/* So that a later boot with another directory finds this one. */
int sweep_remember(const ModelPlaces *places, Error *err);
/* Removes what unfinished fetches have gathered. None may be running. */
void sweep_unfinished(const ModelPlaces *places);
bool sweep_has_work(const ModelPlaces *places);
/* Returns whether a container still keeps something. */
bool sweep(const ModelPlaces *places);
