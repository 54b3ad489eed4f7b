#include "index/build/public_data.h"

#include "base/memory.h"
#include "store/uri.h"
#include "store/url_secrets.h"

typedef struct {
    const char *given, *public_form;
} item;

static int by_public_form(const void *left, const void *right)
{
    return strcmp(((const item *)left)->public_form, ((const item *)right)->public_form);
}

/* Two URLs with one public form would pass for one file, and the rows of the other would be lost. */
static needle_status require_distinct(needle__update *u, needle__bytes given, needle__bytes public_forms,
                                      size_t count, needle_error *err)
{
    item *items = needle__arena_alloc(&u->arena, count, sizeof *items);
    if (!items)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        needle__bytes_string(&given, &items[i].given);
        needle__bytes_string(&public_forms, &items[i].public_form);
    }
    qsort(items, count, sizeof *items, by_public_form);
    for (size_t i = 1; i < count; i++) {
        if (by_public_form(&items[i - 1], &items[i]) == 0 && strcmp(items[i - 1].given, items[i].given) != 0)
            return needle__fail(err, NEEDLE_EINVAL,
                                "%s: two URLs differ only in parts that may be secret, which an index does "
                                "not store; give each file once, or name the parameters that tell the files "
                                "apart in NEEDLE_HTTP_PUBLIC_PARAMETERS",
                                needle__uri_show(items[i].public_form).text);
    }
    return NEEDLE_OK;
}

static needle_status replace(needle__update *u, needle__bytes *data, needle__buf *public_forms,
                             needle_error *err)
{
    size_t count = 0;
    const char *uri, *example = NULL;
    for (needle__bytes rest = *data; needle__bytes_string(&rest, &uri); count++) {
        bool withheld;
        NEEDLE__TRY(needle__store_withhold_secrets(u->index_root->store, uri, public_forms, &withheld, err));
        needle__buf_byte(public_forms, 0);
        example = withheld ? uri : example;
    }
    NEEDLE__TRY(needle__buf_status(public_forms, err));
    if (!example)
        return NEEDLE_OK;
    needle__bytes kept = {needle__arena_copy(&u->arena, public_forms->data, public_forms->size),
                          public_forms->size};
    if (!kept.next)
        return needle__no_memory(err);
    NEEDLE__TRY(require_distinct(u, *data, kept, count, err));
    needle__control_log(&u->job.control, NEEDLE_LOG_WARNING,
                        "%s: the index stores no password or query that may be secret; if lookups need them, "
                        "list the whole URLs in the file that NEEDLE_HTTP_CREDENTIALS_FILE names",
                        needle__uri_show(example).text);
    *data = kept;
    return NEEDLE_OK;
}

needle_status needle__update_withhold_secrets(needle__update *u, needle__bytes *data, needle_error *err)
{
    needle__buf public_forms = {0};
    needle_status st = replace(u, data, &public_forms, err);
    needle__buf_release(&public_forms);
    return st;
}
