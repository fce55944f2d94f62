/*
 * Text that CloudFormation puts together. Each value that only the stack knows becomes a stand-in:
 * one word that the shell, YAML and TOML all leave alone. Afterwards it is shown as ${Name}.
 */
#pragma once

#include "format/yaml.h"
#include "types/diagnostics.h"

typedef struct StackText {
    char *text;    /* NULL if the whole of it is a value that only the stack knows */
    int line;      /* on which its first piece starts */
    bool is_block; /* it is one "|" block, whose lines are the file's */
} StackText;

/* Follows Fn::Base64, Fn::Join and Fn::Sub, long or short. names gets what each stand-in is for. */
StackText stack_text_read(const YamlNode *node, StringList *names);
/* These write each stand-in as ${Name}, in place. */
void stack_text_show(char **slot, const StringList *names);
void stack_text_show_json(cJSON *json, const StringList *names);
/*
 * If the finding blames a stand-in, makes it say that the value is not known, as a warning if
 * may_be_left_out, and returns true.
 */
bool stack_text_excuse(Diagnostic *finding, const StringList *names, bool may_be_left_out);
