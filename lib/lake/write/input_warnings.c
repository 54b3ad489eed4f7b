#include "lake/write/input_warnings.h"

#include <pthread.h>

#include "base/json.h"
#include "base/memory.h"

enum { WARNED_NAMES = 10 };

typedef struct needle__ignored_name noted_name;

static void extend(noted_name *name, const char *text, size_t size)
{
    size = NEEDLE__MIN(size, sizeof name->text - name->size);
    if (size > 0)
        memcpy(name->text + name->size, text, size);
    name->size += size;
}

static bool is_listed(const needle__input_warnings *warnings, const noted_name *name)
{
    for (size_t i = warnings->ignored_count; i-- > 0;) {
        const noted_name *listed = &warnings->ignored[i];
        if (listed->size == name->size && memcmp(listed->text, name->text, name->size) == 0)
            return true;
    }
    return false;
}

/* Only the first sight of a name takes the lock, so all warnings can share one. */
void needle__input_warnings_add_ignored(needle__input_warnings *warnings, const char *parent,
                                        needle_text name)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    noted_name path;
    path.size = 0;
    if (parent) {
        extend(&path, parent, strlen(parent));
        extend(&path, ".", 1);
    }
    extend(&path, name.data, name.size);
    if (warnings->more_ignored || is_listed(warnings, &path))
        return;
    pthread_mutex_lock(&lock);
    size_t count = warnings->ignored_count;
    if (!is_listed(warnings, &path)) {
        if (count < NEEDLE__MOST_IGNORED_NAMES) {
            warnings->ignored[count] = path;
            warnings->ignored_count = count + 1;
        } else {
            warnings->more_ignored = true;
        }
    }
    pthread_mutex_unlock(&lock);
}

static int compare_names(const void *left, const void *right)
{
    const needle__bytes *a = left, *b = right;
    return needle__bytes_compare(*a, *b);
}

/* Threads meet names in any order, so they are given sorted. */
static size_t sort_names(const needle__input_warnings *warnings, size_t first, needle__bytes *out)
{
    size_t count = warnings->ignored_count - first;
    for (size_t i = 0; i < count; i++)
        out[i] = (needle__bytes){(const uint8_t *)warnings->ignored[first + i].text,
                                 warnings->ignored[first + i].size};
    qsort(out, count, sizeof *out, compare_names);
    return count;
}

void needle__input_warnings_report(const needle__input_warnings *warnings, needle__buf *json)
{
    needle__bytes names[NEEDLE__MOST_IGNORED_NAMES];
    size_t count = sort_names(warnings, 0, names);
    if (count > 0) {
        needle__json_open(json, "ignored", '[');
        for (size_t i = 0; i < count; i++) {
            needle__json_next(json, NULL);
            needle__json_quote(json, names[i].next, names[i].left);
        }
        needle__json_close(json, ']');
    }
    if (warnings->more_ignored)
        needle__json_bool(json, "more_ignored", true);
    if (warnings->padded_keys)
        needle__json_bool(json, "padded_keys", true);
}

static void warn_of_names(needle__input_warnings *warnings, const needle__control *control)
{
    needle__bytes names[NEEDLE__MOST_IGNORED_NAMES];
    size_t count = sort_names(warnings, warnings->names_warned, names);
    warnings->names_warned += count;
    for (size_t first = 0; first < count; first += WARNED_NAMES) {
        needle__buf list = {0};
        size_t end = NEEDLE__MIN(count, first + WARNED_NAMES);
        for (size_t i = first; i < end; i++) {
            needle__buf_text(&list, i > first ? ", " : "");
            needle__json_quote(&list, names[i].next, names[i].left);
        }
        needle__control_log(control, NEEDLE_LOG_WARNING, "left out what the table lacks: %s%s",
                            needle__buf_string(&list),
                            end == count && warnings->more_ignored ? ", and more" : "");
        needle__buf_release(&list);
    }
}

void needle__input_warnings_log(needle__input_warnings *warnings, const needle__control *control)
{
    warn_of_names(warnings, control);
    if (warnings->padded_keys && !warnings->padding_warned) {
        warnings->padding_warned = true;
        needle__control_log(
            control, NEEDLE_LOG_WARNING,
            "a tenant or key begins or ends with a blank, which makes it another tenant or key "
            "than the one without");
    }
}
