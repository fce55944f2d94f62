#include "script.h"

#include <pthread.h>

#include "jail.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static const uint8_t *rest; /* NULL after the last piece */
static size_t rest_size;

static void load(const uint8_t *data, size_t size)
{
    pthread_mutex_lock(&lock);
    rest = data;
    rest_size = size;
    pthread_mutex_unlock(&lock);
}

bool script_next(Buffer *ret)
{
    pthread_mutex_lock(&lock);
    bool has_piece = rest != NULL;
    if (has_piece) {
        const uint8_t *end = memchr(rest, '\f', rest_size);
        size_t size = end ? (size_t)(end - rest) : rest_size;
        buffer_append(ret, rest, size);
        rest_size -= size + (end != NULL);
        rest = end ? end + 1 : NULL;
    }
    pthread_mutex_unlock(&lock);
    return has_piece;
}

char *script_next_text(void)
{
    Buffer piece = {0};
    (void)script_next(&piece);
    return buffer_take(&piece);
}

void script_run(const uint8_t *data, size_t size, const Reader *readers, size_t count)
{
    load(data, size);
    AUTO_FREE char *name = script_next_text();
    for (size_t i = 0; i < count; i++) {
        if (!text_equal(name, readers[i].name))
            continue;
        jail_enter();
        readers[i].read();
        jail_empty();
        jail_leave();
    }
    load(NULL, 0);
}
