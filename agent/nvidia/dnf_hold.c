#include "nvidia/dnf_hold.h"

#include "base/text.h"

/* Not the container toolkit. A node's hold is found by these very words, so they cannot change. */
#define HOLD                                                                                       \
    "kmod-nvidia-* nvidia-kmod-* nvidia-driver* nvidia-open* nvidia-persistenced nvidia-modprobe " \
    "nvidia-settings nvidia-xconfig nvidia-libXNVCtrl* nvidia-fabric* nvidia-imex* libnvidia-ml "  \
    "libnvidia-cfg libnvidia-fbc libnvidia-gpucomp libnvidia-nscq* libnvsdm* cuda-drivers* "       \
    "xorg-x11-nvidia"
#define KEY "excludepkgs"

static char *replace_at(const char *text, const char *at, size_t dropped, const char *added)
{
    return xasprintf("%.*s%s%s", (int)(at - text), text, added, at + dropped);
}

char *dnf_hold_remove(const char *conf)
{
    static const char *const forms[] = {"\n" KEY "=" HOLD "\n", HOLD " ", HOLD};
    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        const char *at = strstr(conf, forms[i]);
        if (at)
            return replace_at(conf, at, strlen(forms[i]), *forms[i] == '\n' ? "\n" : "");
    }
    return xstrdup(conf);
}

/* Where the line's value starts, or NULL if it has another key. */
static const char *excludes_of(const char *line)
{
    const char *rest = text_after(line, KEY);
    rest = rest ? text_after(rest + strspn(rest, " \t"), "=") : NULL;
    return rest ? rest + strspn(rest, " \t") : NULL;
}

char *dnf_hold_add(const char *conf)
{
    AUTO_FREE char *text = dnf_hold_remove(conf);
    const char *heading_end = NULL, *excludes = NULL;
    bool in_main = false;
    for (const char *line = text; *line;) {
        const char *end = strchrnul(line, '\n');
        if (*line == '[')
            in_main = text_after(line, "[main]");
        if (in_main && !heading_end)
            heading_end = end;
        /* Of two lines with one key, dnf takes the last. */
        if (in_main && excludes_of(line))
            excludes = excludes_of(line);
        line = end + (*end == '\n');
    }
    if (excludes)
        return replace_at(text, excludes, 0, HOLD " ");
    if (heading_end)
        return replace_at(text, heading_end, *heading_end == '\n', "\n" KEY "=" HOLD "\n");
    return xasprintf("[main]\n" KEY "=" HOLD "\n%s", text);
}
