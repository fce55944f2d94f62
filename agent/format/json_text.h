/* JSON is meant to be YAML too, but a reader of YAML 1.1 refuses or changes some of it. */
#pragma once

/* The same objects on the same lines as it can read them; NULL for other text. Caller frees. */
char *json_text_as_yaml(const char *text);
