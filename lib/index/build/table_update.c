#include "index/build/table_update.h"

#include "base/memory.h"

enum { DELETES_SHARE = 4 }; /* idle delete files may keep a quarter of the memory */

static needle_status recall(const needle__update *u, needle__table_address *out, needle_error *err)
{
    needle__bytes stored;
    NEEDLE__TRY(
        needle__object_read(&u->base->state.object, NEEDLE__SECTION_DATA, 0, &stored, &u->job.control, err));
    needle_status st = needle__table_address_decode(stored, out, err);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "%s", u->index_root->root);
}

static needle_status keep_normalized(needle__update *u, const char *item, const char **out, needle_error *err)
{
    char *uri;
    NEEDLE__TRY(needle__uri_normalize(item, &uri, err));
    *out = needle__arena_text(&u->arena, uri);
    free(uri);
    return *out ? NEEDLE_OK : needle__no_memory(err);
}

/* `known` is NULL unless the index follows a table. A web server cannot be listed. */
static needle_status recognise(needle__update *u, const char *item, const needle__table_address *known,
                               needle__table_address *out, bool *found, needle_error *err)
{
    const char *uri;
    NEEDLE__TRY(keep_normalized(u, item, &uri, err));
    if (known && known->place.location && strcmp(known->place.location, uri) == 0) {
        *out = *known;
        *found = true;
        return NEEDLE_OK;
    }
    if (strncmp(uri, "http", strlen("http")) == 0)
        return NEEDLE_OK;
    needle_status st = needle__table_recognise(u->job.store, uri, known ? known->format : NEEDLE__DELTA,
                                               &u->job.control, out, found, err);
    /* Credentials may allow a file to be read, and nothing to be listed. A listing of plain files would meet
     * the log, and refuse the folder. */
    return !known && st == NEEDLE_ESTOREACCESS ? NEEDLE_OK : st;
}

needle_status needle__update_find_table(needle__update *u, const char *const *data, size_t data_count,
                                        needle__table_address *out, bool *found, needle_error *err)
{
    bool one_item = data_count == 1 && data && data[0] && data[0][0];
    *found = false;
    if (!u->next.table_id)
        return one_item && !u->base ? recognise(u, data[0], NULL, out, found, err) : NEEDLE_OK;
    needle__table_address known;
    NEEDLE__TRY(recall(u, &known, err));
    *out = known;
    if (one_item)
        NEEDLE__TRY(recognise(u, data[0], &known, out, found, err));
    else if (data_count == 0)
        *found = needle__table_address_is_whole(&known);
    if (*found)
        return NEEDLE_OK;
    return needle__fail(
        err, NEEDLE_EINVAL,
        "the index at %s follows the table %s, not plain files; give the table's own folder as the data%s",
        u->index_root->root, u->next.table_id,
        known.format == NEEDLE__ICEBERG ? ", or update it with iceberg-index" : "");
}

static needle_status check_settings(const needle__update *u, needle_error *err)
{
    if (u->next.settings.declared.child_count > 0)
        return needle__fail(err, NEEDLE_EINVAL,
                            "column types cannot be declared for a table, which has a schema");
    if (u->next.settings.spec.flags & NEEDLE_BUILD_SKIP_BAD_FILES)
        return needle__fail(err, NEEDLE_EINVAL,
                            "files of a table cannot be skipped, because replies name the whole snapshot");
    return NEEDLE_OK;
}

/* A memo means something only to the format that wrote it. */
static needle_status check_format(const needle__update *u, const needle__table_address *address,
                                  needle_error *err)
{
    needle__table_address known;
    NEEDLE__TRY(recall(u, &known, err));
    if (known.format == address->format)
        return NEEDLE_OK;
    return needle__fail(
        err, NEEDLE_EINVAL,
        "the index at %s follows the %s table %s, and this table has another format; build a new index",
        u->index_root->root, known.format == NEEDLE__DELTA ? "Delta" : "Iceberg", u->next.table_id);
}

static needle_status remember(needle__update *u, const needle__table_address *address, needle_error *err)
{
    needle__buf encoded = {0};
    needle_status st = needle__table_address_encode(address, &encoded, err);
    needle__bytes stored = {needle__arena_copy(&u->arena, encoded.data, encoded.size), encoded.size};
    needle__buf_release(&encoded);
    NEEDLE__TRY(st);
    if (!stored.next)
        return needle__no_memory(err);
    u->amended |= needle__bytes_compare(stored, u->data) != 0;
    u->data = stored;
    return NEEDLE_OK;
}

needle_status needle__update_from_table(needle__update *u, const needle__table_address *address,
                                        needle__source **source, needle__diff *diff, needle_error *err)
{
    needle__table_job job = {.store = u->job.store,
                             .control = &u->job.control,
                             .table_id = u->next.table_id,
                             .memory_bytes = u->job.memory_bytes / DELETES_SHARE};
    *source = NULL;
    NEEDLE__TRY(check_settings(u, err));
    if (job.table_id) {
        NEEDLE__TRY(check_format(u, address, err));
        job.memo = u->memo;
    }
    NEEDLE__TRY(needle__table_open(address, &job, source, err));
    if (job.table_id) /* opening has proved it the same table, whose id may have changed */
        u->next.table_id = (*source)->table_id;
    NEEDLE__TRY(needle__update_diff(u, *source, diff, err));
    return remember(u, address, err);
}
