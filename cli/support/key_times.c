/* A time holds no tab or comma, so the last one ends the key. Either field may be in double quotes, as a
 * spreadsheet saves it. */
#include "support/key_times.h"

#include <stdlib.h>
#include <string.h>

#include "support/console.h"

enum { SHOWN_BYTES = 100 };

/* Copies a field without its quotes, adds a NUL, and moves *out past that. */
static needle_text copy_field(needle_text field, char **out)
{
    bool quoted = field.size > 1 && field.data[0] == '"' && field.data[field.size - 1] == '"';
    char *start = *out;
    size_t size = 0;
    for (size_t i = quoted; i < field.size - quoted; i++) {
        start[size++] = field.data[i];
        i += quoted && field.data[i] == '"' && field.data[i + 1] == '"';
    }
    start[size] = '\0';
    *out += size + 1;
    return (needle_text){start, size};
}

static int split(needle_text *key, const char **until, size_t number, char **out)
{
    needle_text line = *key, time = {0};
    size_t start = line.size; /* of the time */
    while (start > 0 && line.data[start - 1] != '\t' && line.data[start - 1] != ',')
        start--;
    if (start > 0) {
        *key = copy_field((needle_text){line.data, start - 1}, out);
        time = copy_field((needle_text){line.data + start, line.size - start}, out);
    }
    if (time.size == 0 || strlen(time.data) != time.size)
        return cli_failf(NEEDLE_EINVAL,
                         "key %zu, \"%.*s\", has no time; --until-per-key needs KEY,TIME or KEY<tab>TIME",
                         number, (int)(line.size < SHOWN_BYTES ? line.size : SHOWN_BYTES), line.data);
    *until = time.data;
    return CLI_DONE;
}

int cli_keys_split_times(cli_keys *keys)
{
    size_t size = keys->count * sizeof *keys->untils;
    for (size_t i = 0; i < keys->count; i++)
        size += keys->items[i].size + 1;
    keys->untils = malloc(size + 1);
    if (!keys->untils)
        return cli_out_of_memory();
    char *out = (char *)(keys->untils + keys->count);
    int status = CLI_DONE;
    for (size_t i = 0; status == CLI_DONE && i < keys->count; i++)
        status = split(&keys->items[i], &keys->untils[i], i + 1, &out);
    return status;
}
