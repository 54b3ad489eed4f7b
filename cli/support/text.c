#include "support/text.h"

#include "base/escape.h"

size_t cli_put_escaped(FILE *out, const char *text, size_t size)
{
    char scratch[NEEDLE__ESCAPE_SIZE];
    size_t width = 0;
    for (needle__bytes rest = {(const uint8_t *)text, size}; rest.left > 0;) {
        needle__bytes shown = needle__escape_next(&rest, scratch, &width);
        if (out)
            fwrite(shown.next, 1, shown.left, out);
    }
    return width;
}

cli_size cli_format_size(double bytes)
{
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    cli_size size;
    size_t unit = 0;
    for (; bytes >= 999.95 && unit + 1 < sizeof units / sizeof units[0]; unit++)
        bytes /= 1000;
    snprintf(size.text, sizeof size.text, "%.*f %s", unit > 0, bytes, units[unit]);
    return size;
}
