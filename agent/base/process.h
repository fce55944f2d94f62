/* Programs run by argv, in a process group of their own, under a deadline. */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/text.h"

typedef struct Command {
    const char *const *argv;        /* argv[0] is looked up on PATH */
    const char *const *environment; /* NAME=value entries over the inherited ones, or NULL */
    const char *input;              /* standard input, or NULL for none */
    Buffer *output;                 /* collects standard output, if given */
    Buffer *errors;                 /* collects the tail of standard error, if given */
    int *ret_status;                /* the exit status, or -1 if it did not exit */
    int64_t deadline_ms;
} Command;

#define ARGV(...) ((const char *const[]){__VA_ARGS__, NULL})

/*
 * Fails with -ENOENT if there is no such program, -ETIMEDOUT at the deadline, and -EIO with the end
 * of its output in the message if it does not exit with 0.
 */
int process_run(const Command *command, Error *err);
int process_run_argv(const char *const argv[], int64_t deadline_ms, Error *err);

typedef struct Child {
    pid_t pid;
    int exit_fd;   /* readable once the child has ended */
    int output_fd; /* its standard output, non-blocking */
} Child;

/* Starts a child that shares our standard error. End it with process_finish. */
int process_start(const char *const argv[], const char *const environment[], Child *ret,
                  Error *err);
/* Waits for the child, killing its group at the deadline. Returns its exit status, or -1. */
int process_finish(Child *child, int64_t deadline_ms);

/* Anyone's. */
bool process_exists(pid_t pid);

/* The program's path, from PATH or the usual system folders, or NULL. The caller frees it. */
char *process_find(const char *name);
/* This executable, for running one of its commands in a child. */
const char *process_self(void);
