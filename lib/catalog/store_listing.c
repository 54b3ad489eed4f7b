#include "catalog/store_listing.h"

#include <stdio.h>

#include "base/memory.h"
#include "catalog/handle.h"
#include "catalog/transaction.h"

enum { LONGEST_NAME = 1024 };

typedef struct {
    const char *name; /* first, so that a pointer to a name compares as an object */
    const char *tag;
    uint64_t size;
    int64_t mtime_ns;
    bool known;
} object;

typedef struct {
    needle__store_listing *contents;
    object *objects; /* by name */
    size_t count, capacity;
} listing;

bool needle__store_listing_is_part_object(const char *name)
{
    size_t digits = name[0] == 't' ? strspn(name + 1, "0123456789") : 0;
    const char *suffix = strrchr(name, '.');
    return digits > 0 && suffix && strrchr(name, '/') == name + digits + 1 &&
           (strcmp(suffix, ".parquet") == 0 || strcmp(suffix, ".needle") == 0);
}

static needle_status note_object(void *context, const char *name, const needle__identity *identity,
                                 needle_error *err)
{
    listing *l = context;
    if (!needle__store_listing_is_part_object(name))
        return NEEDLE_OK;
    object found = {.name = needle__arena_text(&l->contents->arena, name),
                    .tag = needle__arena_text(&l->contents->arena, identity->tag),
                    .size = identity->size,
                    .mtime_ns = identity->mtime_ns};
    if (!found.name || !found.tag || !NEEDLE__GROW(l->objects, l->capacity, l->count + 1))
        return needle__no_memory(err);
    l->objects[l->count++] = found;
    return NEEDLE_OK;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static object *find(const listing *l, needle__bytes part, const char *suffix)
{
    char name[LONGEST_NAME];
    const char *wanted = name;
    (void)snprintf(name, sizeof name, "%.*s%s", (int)part.left, (const char *)part.next, suffix);
    if (l->count == 0)
        return NULL;
    return bsearch((const void *)&wanted, l->objects, l->count, sizeof *l->objects, compare_names);
}

static needle_status note_known(void *context, const needle__db_value *row, needle_error *err)
{
    (void)err;
    object *data = find(context, row[0].bytes, ".parquet");
    if (data)
        data->known = true;
    return NEEDLE_OK;
}

static needle_status note_live(void *context, const needle__db_value *row, needle_error *err)
{
    const listing *l = context;
    needle__store_listing *s = l->contents;
    if (row[0].type != NEEDLE__DB_TEXT || row[5].type != NEEDLE__DB_TEXT)
        return needle__fail(err, NEEDLE_ECORRUPT, "the catalog's row of a part is damaged");
    object *data = find(l, row[0].bytes, ".parquet");
    const object *sidecar = find(l, row[0].bytes, ".needle");
    s->live++;
    if (data)
        data->known = true;
    if (!data || !sidecar || data->size != (uint64_t)row[2].number ||
        sidecar->size != (uint64_t)row[3].number) {
        if (s->missing++ == 0)
            s->first_missing = needle__arena_text(&s->arena, needle__db_string(row[0]));
        return s->first_missing ? NEEDLE_OK : needle__no_memory(err);
    }
    if (strcmp(data->tag, needle__db_string(row[5])) == 0 && (*data->tag || data->mtime_ns == row[4].number))
        return NEEDLE_OK;
    if (!NEEDLE__GROW(s->changed, s->changed_capacity, s->changed_count + 1))
        return needle__no_memory(err);
    s->changed[s->changed_count++] =
        (needle__store_listing_identity){row[1].number, data->mtime_ns, data->tag};
    return NEEDLE_OK;
}

static needle_status compare(void *context, needle__db *db, needle_error *err)
{
    needle__store_listing *s = ((listing *)context)->contents;
    const needle__statement statements[] = {
        {.sql = "SELECT head FROM needle_lake", .row = needle__db_read_int, .context = &s->seq},
        {.sql = "SELECT name, id, bytes, side_bytes, mtime_ns, tag FROM needle_parts",
         .row = note_live,
         .context = context},
        {.sql = "SELECT name FROM needle_garbage UNION ALL SELECT name FROM needle_intents",
         .row = note_known,
         .context = context},
    };
    s->live = s->missing = s->changed_count = 0;
    for (size_t i = 0; i < NEEDLE__COUNT(statements); i++)
        NEEDLE__TRY(db->execute(db, &statements[i], err));
    return NEEDLE_OK;
}

/* An upload may have been discarded, and its intent withdrawn, since the listing. */
static needle_status still_exists(needle_store *store, const char *root, const char *name, bool *exists,
                                  const needle__control *control, needle_error *err)
{
    needle__identity identity;
    char *uri = needle__format("%s/%s", root, name);
    needle_status st = uri ? needle__store_stat(store, uri, &identity, control, err) : needle__no_memory(err);
    free(uri);
    *exists = st == NEEDLE_OK;
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st;
}

static needle_status count_unknown(const listing *l, needle_store *store, const char *root,
                                   const needle__control *control, needle_error *err)
{
    needle__store_listing *s = l->contents;
    for (size_t i = 0; i < l->count; i++) {
        const char *name = l->objects[i].name;
        const char *suffix = strrchr(name, '.');
        needle__bytes part = {(const uint8_t *)name, (size_t)(suffix - name)};
        bool unknown = !l->objects[i].known && strcmp(suffix, ".parquet") == 0 && find(l, part, ".needle");
        if (unknown && s->unknown == 0)
            NEEDLE__TRY(still_exists(store, root, name, &unknown, control, err));
        if (unknown && s->unknown++ == 0)
            s->first_unknown = name;
    }
    return NEEDLE_OK;
}

/* The store is listed before the catalog is read: an intent precedes its upload, so none can slip between. */
needle_status needle__store_listing_take(needle__catalog *catalog, const char *root,
                                         needle__store_listing *out, const needle__control *control,
                                         needle_error *err)
{
    listing l = {.contents = out};
    *out = (needle__store_listing){0};
    needle_status st = needle__store_list(catalog->objects, root, note_object, &l, control, err);
    if (st == NEEDLE_OK && l.count > 0)
        qsort(l.objects, l.count, sizeof *l.objects, compare_names);
    if (st == NEEDLE_OK)
        st = needle__transaction_run(catalog, NEEDLE__READING, compare, &l, control, err);
    if (st == NEEDLE_OK)
        st = count_unknown(&l, catalog->objects, root, control, err);
    free(l.objects);
    return st;
}

void needle__store_listing_release(needle__store_listing *contents)
{
    needle__arena_release(&contents->arena);
    free(contents->changed);
    *contents = (needle__store_listing){0};
}
