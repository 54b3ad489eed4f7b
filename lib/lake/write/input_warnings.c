#include "lake/write/input_warnings.h"

#include <pthread.h>

#include "base/json.h"
#include "base/memory.h"

enum { WARNED_NAMES = 10 };

typedef struct needle__noted_name noted_name;

static void extend(noted_name *name, const char *text, size_t size)
{
    size = NEEDLE__MIN(size, sizeof name->text - name->size);
    if (size > 0)
        memcpy(name->text + name->size, text, size);
    name->size += size;
}

static bool is_listed(const needle__input_warnings *notes, const noted_name *name)
{
    for (size_t i = notes->ignored_count; i-- > 0;) {
        const noted_name *listed = &notes->ignored[i];
        if (listed->size == name->size && memcmp(listed->text, name->text, name->size) == 0)
            return true;
    }
    return false;
}

/* Only the first sight of a name takes the lock, so all notes can share one. */
void needle__input_warnings_add_ignored(needle__input_warnings *notes, const char *parent, needle_text name)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    noted_name path;
    path.size = 0;
    if (parent) {
        extend(&path, parent, strlen(parent));
        extend(&path, ".", 1);
    }
    extend(&path, name.data, name.size);
    if (notes->more_ignored || is_listed(notes, &path))
        return;
    pthread_mutex_lock(&lock);
    size_t count = notes->ignored_count;
    if (!is_listed(notes, &path)) {
        if (count < NEEDLE__NOTED_NAMES) {
            notes->ignored[count] = path;
            notes->ignored_count = count + 1;
        } else {
            notes->more_ignored = true;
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
static size_t sort_names(const needle__input_warnings *notes, size_t first, needle__bytes *out)
{
    size_t count = notes->ignored_count - first;
    for (size_t i = 0; i < count; i++)
        out[i] =
            (needle__bytes){(const uint8_t *)notes->ignored[first + i].text, notes->ignored[first + i].size};
    qsort(out, count, sizeof *out, compare_names);
    return count;
}

void needle__input_warnings_report(const needle__input_warnings *notes, needle__buf *json)
{
    needle__bytes names[NEEDLE__NOTED_NAMES];
    size_t count = sort_names(notes, 0, names);
    if (count > 0) {
        needle__json_open(json, "ignored", '[');
        for (size_t i = 0; i < count; i++) {
            needle__json_next(json, NULL);
            needle__json_quote(json, names[i].next, names[i].left);
        }
        needle__json_close(json, ']');
    }
    if (notes->more_ignored)
        needle__json_bool(json, "more_ignored", true);
    if (notes->padded_keys)
        needle__json_bool(json, "padded_keys", true);
}

static void warn_of_names(needle__input_warnings *notes, const needle__control *control)
{
    needle__bytes names[NEEDLE__NOTED_NAMES];
    size_t count = sort_names(notes, notes->names_warned, names);
    notes->names_warned += count;
    for (size_t first = 0; first < count; first += WARNED_NAMES) {
        needle__buf list = {0};
        size_t end = NEEDLE__MIN(count, first + WARNED_NAMES);
        for (size_t i = first; i < end; i++) {
            needle__buf_text(&list, i > first ? ", " : "");
            needle__json_quote(&list, names[i].next, names[i].left);
        }
        needle__control_log(control, NEEDLE_LOG_WARNING, "left out what the table lacks: %s%s",
                            needle__buf_string(&list),
                            end == count && notes->more_ignored ? ", and more" : "");
        needle__buf_release(&list);
    }
}

void needle__input_warnings_log(needle__input_warnings *notes, const needle__control *control)
{
    warn_of_names(notes, control);
    if (notes->padded_keys && !notes->padding_warned) {
        notes->padding_warned = true;
        needle__control_log(
            control, NEEDLE_LOG_WARNING,
            "a tenant or key begins or ends with a blank, which makes it another tenant or key "
            "than the one without");
    }
}
