/* A C library that calls back into Python for each row that it finds. */
#include <string.h>

typedef void (*row_callback)(const char *row, size_t length);

int codec_scan(const char *text, row_callback on_row) {
    int rows = 0;
    for (const char *end; (end = strchr(text, '\n')); text = end + 1, rows++)
        on_row(text, end - text);
    return rows;
}
