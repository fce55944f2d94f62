/*
 * Tells the node's other pulls, in any process, which layers one is fetching. A claim is a lock on
 * some bytes of the snapshotter's directory, so it ends with its holder and needs no room on disk.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Gives a descriptor for the calls below, as open() does. Closing it ends its claims. */
int claims_open(const char *snapshotter_directory);
/*
 * Returns false if another pull has the layer and is worth waiting for. One for a far larger image
 * is not, since it may come to this layer last.
 */
bool claim_take(int claims, const char *chain_id, int64_t image_size);
void claim_release(int claims, const char *chain_id);
/* The same question, without taking the claim. */
bool claim_is_worth_waiting_for(int claims, const char *chain_id, int64_t image_size);

/* Says whether this is a pod's pull that is downloading, for which pre-pulls may leave room. */
void claim_network(int claims, bool is_needed);
bool claim_network_is_held(const char *snapshotter_directory);
