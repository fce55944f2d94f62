/* Where a registry's images come from: containerd's hosts.toml, with its mirrors and CAs. */
#pragma once

#include "format/json.h"

typedef struct Host {
    char *url; /* to which "/REPOSITORY/manifests/TAG" is added */
    bool can_resolve;
    bool can_pull;
    bool is_mirror; /* it is told which registry it stands in for */
    bool skip_verify;
    StringList ca_files; /* trusted beside the system's */
    char *client_certificate;
    char *client_key;
    StringList headers;
} Host;

/* In the order in which to try them. */
typedef struct HostList {
    Host *items;
    size_t count;
} HostList;

/* directories is containerd's config_path. May fail with PULL_USE_CRI. */
int hosts_load(const char *directories, const char *registry, HostList *ret, Error *err);
/* The same for the text of a hosts.toml that lies in directory. */
int hosts_parse(const char *text, const char *directory, const char *registry, HostList *ret,
                Error *err);
void hosts_clear(HostList *hosts);
#define AUTO_HOSTS AUTO(hosts_clear)
