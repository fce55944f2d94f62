#include "image/progress_bar.h"

#include <stdio.h>
#include <sys/ioctl.h>

#define BAR_WIDTH 30
#define ERASE_LINE "\r\033[K"

bool progress_bar_is_shown(void)
{
    return isatty(STDERR_FILENO) && !text_equal(getenv("TERM"), "dumb");
}

void progress_bar_draw(const Progress *progress)
{
    if (!progress_bar_is_shown())
        return;
    struct winsize window = {0};
    (void)ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    AUTO_FREE char *figures = progress_figures(progress);
    AUTO_BUFFER Buffer line = {0};
    buffer_add_char(&line, '[');
    for (int i = 1; i <= BAR_WIDTH; i++)
        buffer_add_char(&line,
                        progress->done_bytes * BAR_WIDTH >= progress->total_bytes * i ? '#' : '-');
    buffer_printf(&line, "] %s", figures);
    /* With the cursor at the line's start, a log message overwrites the bar. */
    fprintf(stderr, ERASE_LINE "%.*s\r", window.ws_col > 0 ? window.ws_col - 1 : 79, line.data);
}

void progress_bar_erase(void)
{
    if (progress_bar_is_shown())
        fputs(ERASE_LINE, stderr);
}
