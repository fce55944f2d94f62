/*
 * The only writer of the Node. A thread of its own keeps the Node as it was last wished, so that a
 * slow API server holds up nothing else, and publishes how far it has got as a NodeReport.
 */
#pragma once

#include "kube/node_patch.h"
#include "types/config.h"
#include "types/facts.h"

typedef struct NodeWriter NodeWriter;

/* The writer lasts as long as the process. */
int node_writer_start(NodeWriter **ret, Error *err);
/* Does nothing until the facts name the cluster and the node. */
void node_writer_set_cluster(NodeWriter *writer, const Config *config, const Facts *facts);
void node_writer_set_wish(NodeWriter *writer, const NodeWish *wish);
