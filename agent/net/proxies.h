/* HTTP_PROXY, HTTPS_PROXY and NO_PROXY, read as Go's programs read them and given to libcurl. */
#pragma once

#include <curl/curl.h>

#include "format/json.h"

/* NULL where no variable has said anything, and "" where one says that there is none. */
typedef struct Proxies {
    char *http;
    char *https;
    char *exceptions;
} Proxies;

/* Fills what is still NULL from variables, which maps names in either letter case to text. */
void proxies_fill(Proxies *proxies, const cJSON *variables);
void proxies_fill_from_process(Proxies *proxies);
/* Sends the handle's requests for url by these, whatever this process's variables say. */
void proxies_route(const Proxies *proxies, CURL *handle, const char *url);
/* Makes them this process's and its children's. No other thread may be reading variables. */
void proxies_export(const Proxies *proxies);
void proxies_clear(Proxies *proxies);
#define AUTO_PROXIES AUTO(proxies_clear)
