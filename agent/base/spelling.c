#include "base/spelling.h"

#include <ctype.h>
#include <sys/param.h>

#define LONGEST_NAME 63

bool spelling_is_listed(const char *names, const char *word)
{
    size_t length = strlen(word);
    while (*names) {
        size_t name_length = strcspn(names, " ");
        if (name_length == length && strncmp(names, word, length) == 0)
            return true;
        names += name_length + (names[name_length] == ' ');
    }
    return false;
}

static size_t fold(const char *word, size_t size, char ret[LONGEST_NAME])
{
    size_t length = 0;
    for (size_t i = 0; i < size && length < LONGEST_NAME; i++) {
        if (word[i] != '-' && word[i] != '_')
            ret[length++] = (char)tolower((unsigned char)word[i]);
    }
    return length;
}

/* Edits from a to b, where two swapped letters are one. */
static size_t distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

static char *find_within(const char *names, const char *word, size_t slips)
{
    char wanted[LONGEST_NAME];
    size_t length = fold(word, strlen(word), wanted);
    char *best = NULL;
    size_t to_beat = slips + 1;

    while (*names && to_beat > 0) {
        char name[LONGEST_NAME];
        size_t size = strcspn(names, " ");
        size_t name_length = fold(names, size, name);
        if (MAX(length, name_length) - MIN(length, name_length) < to_beat) {
            size_t edits = distance(wanted, length, name, name_length);
            if (edits < to_beat) {
                to_beat = edits;
                free(best);
                best = xstrndup(names, size);
            }
        }
        names += size + (names[size] == ' ');
    }
    return best;
}

char *spelling_match(const char *names, const char *word)
{
    return find_within(names, word, 0);
}

char *spelling_nearest(const char *names, const char *word)
{
    return find_within(names, word, MIN(strlen(word) / 3, 2));
}

char *spelling_alternatives(const char *names)
{
    AUTO_LIST StringList list = {0};
    list_split(&list, names, " ");
    Buffer text = {0};
    for (size_t i = 0; i < list.count; i++)
        buffer_printf(&text, "%s%s",
                      i == 0               ? ""
                      : i + 1 < list.count ? ", "
                                           : " or ",
                      list.items[i]);
    return buffer_take(&text);
}

int spelling_index(const char *names, const char *word)
{
    AUTO_LIST StringList list = {0};
    list_split(&list, names, " ");
    for (size_t i = 0; i < list.count; i++) {
        if (text_equal(list.items[i], word))
            return (int)i;
    }
    return 0;
}
