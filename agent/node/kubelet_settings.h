/* The kubelet's settings, as a pure function of the config and the facts. The caller frees them. */
#pragma once

#include "types/config.h"
#include "types/facts.h"

/* Writes into the document what the instance type decides, for a config that is only shown. */
void kubelet_fill_defaults(Config *config, const Facts *facts);
/* What is the same on every node. */
cJSON *kubelet_stock_settings(void);
/* What follows from the machine and the cluster. */
cJSON *kubelet_machine_settings(const Config *config, const Facts *facts);
/* What the user asked for. */
cJSON *kubelet_user_settings(const Config *config);
/* The labels that the Node registers with, by key. */
cJSON *kubelet_labels(const Config *config, const Facts *facts);
