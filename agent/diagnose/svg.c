#include "diagnose/svg.h"

#define LABEL_WIDTH 110
#define BAR_WIDTH 520
#define WIDTH 760
#define ROW_HEIGHT 22

void svg_begin(const Svg *svg, const char *title, size_t row_count)
{
    fprintf(svg->stream,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
            "font-family=\"sans-serif\" font-size=\"13\">\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"white\"/>\n"
            "<text x=\"8\" y=\"18\" font-weight=\"bold\">%s</text>\n",
            WIDTH, (row_count + 2) * ROW_HEIGHT, title);
}

/* Returns where it ends. */
static int add_bar(const Svg *svg, int64_t start_ms, int64_t length_ms, int top, int height,
                   const char *color)
{
    int left = LABEL_WIDTH + (int)((start_ms - svg->start_ms) * (BAR_WIDTH - 1) / svg->length_ms);
    int right = LABEL_WIDTH +
                (int)((start_ms + length_ms - svg->start_ms) * (BAR_WIDTH - 1) / svg->length_ms);
    fprintf(svg->stream, "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" fill=\"%s\"/>", left,
            top, right - left + 1, height, color);
    return right;
}

void svg_add_row(Svg *svg, const SvgRow *row)
{
    int y = (svg->row++ + 2) * ROW_HEIGHT;
    fprintf(svg->stream, "<text x=\"8\" y=\"%d\">%s</text>\n", y, row->name);
    if (!row->color) {
        fprintf(svg->stream, "<text x=\"%d\" y=\"%d\" fill=\"gray\">%s</text>\n", LABEL_WIDTH, y,
                row->note);
        return;
    }
    int tail_end = row->tail_ms ? add_bar(svg, row->start_ms, row->tail_ms, y - 7, 4, "gray") : 0;
    int end = add_bar(svg, row->start_ms, row->length_ms, y - 12, 14, row->color);
    fprintf(svg->stream, "<text x=\"%d\" y=\"%d\">%s</text>\n",
            (tail_end > end ? tail_end : end) + 6, y, row->note);
}

void svg_end(const Svg *svg)
{
    fputs("</svg>\n", svg->stream);
}
