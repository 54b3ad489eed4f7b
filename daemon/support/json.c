#include "support/json.h"

#include <stdlib.h>

static int append_chunk(const char *data, size_t size, void *out)
{
    return needle__buf_append(out, data, size) ? 0 : -1;
}

void json_write(needle__buf *out, json_t *value)
{
    if (!value || json_dump_callback(value, append_chunk, out, JSON_COMPACT | JSON_ENCODE_ANY) != 0)
        out->failed = true;
    json_decref(value);
}

json_t *json_from_text(const char *text)
{
    json_t *value = json_string(text);
    char *plain = value ? NULL : strdup(text);
    if (!plain)
        return value;
    for (char *c = plain; *c; c++) {
        if ((unsigned char)*c >= 0x80)
            *c = '?';
    }
    value = json_string(plain);
    free(plain);
    return value;
}
