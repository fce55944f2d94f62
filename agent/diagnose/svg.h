/* Bars on a time axis, one a row, as a picture. No text may have markup in it. */
#pragma once

#include <stdint.h>
#include <stdio.h>

#define SVG_DARK "#1a4f8b"
#define SVG_LIGHT "#a9c7e8"
#define SVG_RED "#c62828"

typedef struct Svg {
    FILE *stream;
    int64_t start_ms; /* of the axis */
    int64_t length_ms;
    int row;
} Svg;

typedef struct SvgRow {
    const char *name;
    const char *note;
    const char *color; /* NULL for no bar */
    int64_t start_ms;
    int64_t length_ms;
    int64_t tail_ms; /* from its start, for a thin bar; or 0 */
} SvgRow;

void svg_begin(const Svg *svg, const char *title, size_t row_count);
void svg_add_row(Svg *svg, const SvgRow *row);
void svg_end(const Svg *svg);
