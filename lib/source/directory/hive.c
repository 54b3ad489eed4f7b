#include "source/directory/hive.h"

#include <stdio.h>

#include "base/utf8.h"
#include "column/scalar.h"
#include "column/text.h"
#include "store/uri.h"

#define NULL_VALUE "__HIVE_DEFAULT_PARTITION__"

static bool is_hive(const char *folder, size_t size)
{
    const char *equals = memchr(folder, '=', size);
    return equals && equals > folder;
}

/* Columns hold UTF-8, so text that decodes to anything else stays escaped. NULL when out of memory. */
static const char *decode(needle__arena *arena, const char *text, size_t size)
{
    char *decoded = needle__arena_copy(arena, text, size);
    if (!decoded || (needle__uri_decode(decoded) && needle__utf8_valid(decoded, strlen(decoded))))
        return decoded;
    if (needle__utf8_valid(text, size))
        return needle__arena_copy(arena, text, size);
    needle__buf escaped = {0};
    needle__uri_encode(&escaped, text, size, "%");
    const char *copy = escaped.failed ? NULL : needle__arena_copy(arena, escaped.data, escaped.size);
    needle__buf_release(&escaped);
    return copy;
}

/* Where the first folder that counts starts. A URI's bucket is none. */
static const char *first_folder(const char *uri, size_t root_size)
{
    const char *scheme = uri[0] == '/' ? NULL : strstr(uri, "://");
    const char *path = scheme ? strchrnul(scheme + 3, '/') : uri, *start = uri + root_size;
    while (start > path && *start != '/')
        start--;
    if (start < path)
        start = path;
    while (start > path) {
        const char *previous = memrchr(path, '/', (size_t)(start - path));
        if (!previous || !is_hive(previous + 1, (size_t)(start - previous - 1)))
            break;
        start = previous;
    }
    return *start ? start + 1 : start;
}

needle_status needle__hive_parse(needle__arena *arena, const char *uri, size_t root_size,
                                 const needle__partition_value **values, size_t *count, needle_error *err)
{
    *values = NULL;
    *count = 0;
    const char *stop = strncmp(uri, "http", 4) == 0 ? strchrnul(uri, '?') : uri + strlen(uri);
    const char *folder =
        first_folder(uri, root_size < (size_t)(stop - uri) ? root_size : (size_t)(stop - uri));
    size_t most = 0;
    for (const char *p = folder; p < stop; p++)
        most += *p == '=';
    if (most == 0)
        return NEEDLE_OK;
    needle__partition_value *found = needle__arena_alloc(arena, most, sizeof *found);
    if (!found)
        return needle__no_memory(err);
    for (const char *end; (end = strchrnul(folder, '/')) < stop; folder = end + 1) {
        if (!is_hive(folder, (size_t)(end - folder)))
            continue;
        const char *equals = strchr(folder, '=');
        const char *name = decode(arena, folder, (size_t)(equals - folder));
        const char *text = decode(arena, equals + 1, (size_t)(end - equals - 1));
        if (!name || !text)
            return needle__no_memory(err);
        size_t at = 0;
        while (at < *count && strcmp(found[at].name, name) != 0)
            at++;
        *count += at == *count;
        found[at] = (needle__partition_value){.name = name};
        if (strcmp(text, NULL_VALUE) != 0)
            found[at].text = (needle_text){text, strlen(text)};
    }
    *values = found;
    return NEEDLE_OK;
}

static bool all_digits(needle_text text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (text.data[i] < '0' || text.data[i] > '9')
            return false;
    }
    return text.size > 0;
}

static needle_text without_minus(needle_text text)
{
    return text.size > 0 && text.data[0] == '-' ? (needle_text){text.data + 1, text.size - 1} : text;
}

bool needle__hive_is_integer(needle_text text)
{
    needle_text digits = without_minus(text);
    return all_digits(digits) && (digits.data[0] != '0' || text.size == 1);
}

typedef struct {
    char text[sizeof "2024-01-31"];
} date_room;

static needle_text with_dashes(const needle__field *type, needle_text text, date_room *room)
{
    if (type->type != NEEDLE__DATE || text.size != strlen("20240131") || !all_digits(text))
        return text;
    snprintf(room->text, sizeof room->text, "%.4s-%.2s-%.2s", text.data, text.data + 4, text.data + 6);
    return (needle_text){room->text, sizeof room->text - 1};
}

needle_status needle__hive_append(needle__column *column, needle_text text, size_t count, needle_error *err)
{
    date_room room;
    return needle__text_parse(column, with_dashes(column->field, text, &room), count, err);
}

needle_status needle__hive_check(const needle__field *type, needle_text text, needle_error *err)
{
    date_room date;
    text = with_dashes(type, text, &date);
    if ((type->type == NEEDLE__DATE || type->type == NEEDLE__TIMESTAMP) && all_digits(without_minus(text)))
        return needle__fail(err, NEEDLE_EINVAL, "a bare number is not a date");
    needle__scalar_room room = {0};
    needle__bytes value;
    needle_status st = needle__scalar_parse(type, text, &room, &value, err);
    needle__buf_release(&room.spill);
    return st;
}
