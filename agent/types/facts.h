/* What is true of this machine. With Config, it decides every file's bytes. */
#pragma once

#include "format/yaml.h"
#include "types/config.h"

/* The cluster as it is joined: the document's values, completed by DescribeCluster. */
typedef struct ClusterFacts {
    char *endpoint;
    char *certificate_authority; /* base64 */
    char *cidr;
    char *id;
    bool outpost;
} ClusterFacts;

/* Each group is written by one step, and read by the steps that need that one. */
typedef struct Facts {
    /* From the instance's identity document, in the config step. */
    char *instance_id;
    char *instance_type;
    char *region;
    char *zone;

    /* From the machine itself (node/survey.h), in the config step. */
    int cpu_count;
    int64_t memory_mib;
    int gpu_count;
    char *kubelet_version;
    char *containerd_version;
    char *gpuboot_path;
    char *kubelet_path;
    char *containerd_path;
    char *runc_path;
    char *iptables_path;       /* NULL if the machine has none */
    char *nvidia_runtime_path; /* NULL if the machine had none when it was surveyed */
    bool has_kubelet_unit;     /* the image brings a kubelet.service of its own */
    bool has_containerd_unit;
    bool lacks_sandbox_archive; /* the image does not bring the pause image */
    bool has_soci;              /* the SOCI snapshotter's unit is installed */

    /* From the cluster step. */
    ClusterFacts cluster;
    char *node_ip; /* of the cluster's family */

    /* From the identity step. */
    char *node_name;
    int network_interfaces; /* 0 if the type is unknown */
    int addresses_per_interface;
    int efa_count; /* by EC2's word; 0 if it has not been asked */
} Facts;

/* Takes each value that the document gives. */
void cluster_facts_from_config(ClusterFacts *cluster, const ClusterConfig *config);

cJSON *facts_to_json(const Facts *facts);
/* Sets the facts that json holds and leaves the rest. */
void facts_from_json(Facts *facts, const cJSON *json);
/* Gives each value of the mapping its fact's type, whether it is quoted or not. */
cJSON *facts_yaml_to_json(const YamlNode *map);
/* Refuses, in an object that a user wrote, a key that is no fact or a value of the wrong type. */
int facts_check_json(const cJSON *json, Error *err);
/*
 * For check and render: gives each fact that is unset the newest version known, what follows from
 * the instance type, or a plain example. Leaves the type, the cluster and the node alone.
 */
void facts_fill_examples(Facts *facts);
void facts_clear(Facts *facts);
#define AUTO_FACTS AUTO(facts_clear)
