/* One call to an AWS API: signed as this node, and retried while its failure can pass. */
#pragma once

#include "format/json.h"
#include "net/http.h"

typedef struct AwsCall {
    const char *service;
    const char *action; /* as an IAM policy names it */
    const char *region;
    const char *url;            /* NULL means the service's endpoint, followed by path */
    const char *path;           /* with its query, percent-encoded; NULL means "/" */
    const char *const *headers; /* as in aws/sigv4.h */
    const char *body;           /* makes it a POST */
    const char *output;         /* a file for the answer, which is then not parsed */
    const char *passing_error;  /* one more error code that is worth a retry */
    int64_t deadline_ms;
} AwsCall;

typedef struct AwsReply {
    HttpResponse http;
    cJSON *document; /* the body, from JSON or XML */
} AwsReply;

/* Fails with -EACCES if the role may not, and -ENOENT if the thing named does not exist. */
int aws_call(const AwsCall *call, AwsReply *ret, Error *err);
void aws_reply_clear(AwsReply *reply);
#define AUTO_AWS_REPLY AUTO(aws_reply_clear)

/* Sets an error for an answer that lacks a field. */
int aws_missing_field(const AwsCall *call, const char *field, Error *err);
