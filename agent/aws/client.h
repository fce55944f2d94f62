/* One call to an AWS API: signed as this node, and retried while its failure can pass. */
#pragma once

#include <pthread.h>

#include "aws/credentials.h"
#include "format/json.h"
#include "net/transport.h"

typedef struct AwsCall {
    const char *service;
    const char *action; /* as an IAM policy names it */
    const char *region;
    const char *url;            /* NULL means the service's endpoint, followed by path */
    const char *path;           /* with its query, percent-encoded; NULL means "/" */
    const char *const *headers; /* as in aws/sigv4.h */
    const char *body;           /* makes it a POST */
    const char *passing_error;  /* one more error code that is worth a retry */
    int64_t deadline_ms;
    size_t upload_size; /* makes it a PUT of that many bytes of body, whose answer is empty */
} AwsCall;

typedef struct AwsReply {
    HttpResponse http;
    cJSON *document;  /* the body, from JSON or XML */
    char *error_name; /* AWS's code for a refusal, or NULL */
    bool is_reused;   /* there has been no call, and there is only the document */
} AwsReply;

/* Fails with -EACCES if the role may not, and -ENOENT if the thing named does not exist. */
int aws_call(const AwsCall *call, AwsReply *ret, Error *err);
/* The same, unless a fresh answer to this very call has been kept. */
int aws_look_up(const AwsCall *call, AwsReply *ret, Error *err);
/* Keeps the answer for aws_look_up. Call it once the answer has proved whole and final. */
void aws_keep(const AwsCall *call, const AwsReply *reply);
void aws_reply_clear(AwsReply *reply);
#define AUTO_AWS_REPLY AUTO(aws_reply_clear)

/* Sets an error for an answer that lacks a field. */
int aws_missing_field(const AwsCall *call, const char *field, Error *err);

/* Credentials that many requests share, since a role's take two calls to get. Zeroed has none yet.
 */
typedef struct AwsKeys {
    pthread_mutex_t lock;
    Credentials credentials;
    unsigned generation; /* so that one burst of refusals makes one renewal */
} AwsKeys;

/*
 * One try at a GET or HEAD on a connection that is kept. It fails as a Source's send does, and
 * with -ESTALE if an If-Match does not hold.
 */
int aws_exchange(const AwsCall *call, AwsKeys *keys, const Exchange *exchange, Reply *reply,
                 Error *err);
/* From AWS_MAX_ATTEMPTS, or 0. */
int aws_max_attempts(void);
