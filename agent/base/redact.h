/* Takes secrets out of text that other programs wrote. The caller frees the results. */
#pragma once

/* Hides the user and the query of each URL, and the tokens of EKS and Hugging Face. */
char *redact_urls(const char *text);
/* Also hides what follows a name such as "password" or "token", to the end of its line. */
char *redact_all(const char *text);
