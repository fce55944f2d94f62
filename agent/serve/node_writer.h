/*
 * The only writer of the Node. A thread of its own keeps the Node as it was last wished, so that a
 * slow API server holds up nothing else.
 */
#pragma once

#include "kube/node_patch.h"
#include "serve/judge.h"

typedef struct NodeWriter NodeWriter;

/* The writer lasts as long as the process. */
int node_writer_start(NodeWriter **ret, Error *err);
/* Does nothing until the facts name the cluster and the node. */
void node_writer_set_cluster(NodeWriter *writer, const Config *config, const Facts *facts);
/* Returns at once, with how far the writer has got. */
NodeProgress node_writer_wish(NodeWriter *writer, const NodeWish *wish);
/* The caller frees it. It is NULL while there is no Node. */
char *node_writer_uid(NodeWriter *writer);
/* Readable once that has changed. */
int node_writer_fd(const NodeWriter *writer);
