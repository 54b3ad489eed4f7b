/* Position delete files: Parquet with the columns `file_path` and `pos`, usually sorted by both. */
#include <inttypes.h>

#include "base/memory.h"
#include "parquet/scan.h"
#include "source/iceberg/delete_files.h"

#define FILE_PATH_ID 2147483546
#define POS_ID 2147483545

enum { NO_LINK = -1 };

typedef struct {
    needle__row_range range;
    int64_t sequence;
    int64_t previous; /* the link before it for the same data file */
} chain_link;

needle_status needle__ice_check_rows(const needle__scan *scan, const needle__ice_entry *deletes,
                                     needle_error *err)
{
    uint64_t rows = needle__scan_rows(scan);
    if (rows >= deletes->rows)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_ECORRUPT,
                        "%s: it holds %" PRIu64 " rows, but the manifest counts %" PRIu64, deletes->path,
                        rows, deletes->rows);
}

static ptrdiff_t find_column(const needle__field *root, int32_t id, const char *name)
{
    ptrdiff_t at =
        needle__field_pair(root, &(needle__field){.name = name, .id = id, .has_id = true}, NEEDLE__BY_ID);
    return at >= 0 ? at : needle__field_find(root, name);
}

static needle_status select_columns(needle__scan *scan, const char *uri, needle_error *err)
{
    const needle__field *root = &needle__scan_schema(scan)->root;
    ptrdiff_t path = find_column(root, FILE_PATH_ID, "file_path"), pos = find_column(root, POS_ID, "pos");
    if (path < 0 || pos < 0 || !needle__field_is_bytes(&root->children[path]) ||
        root->children[pos].type != NEEDLE__INT)
        return needle__fail(err, NEEDLE_ECORRUPT, "%s: it lacks the columns \"file_path\" and \"pos\"", uri);
    return needle__scan_select(scan, (const size_t[]){(size_t)path, (size_t)pos}, 2, false, err);
}

static needle__hash_pair *chain_of(needle__ice_delete_set *into, needle__bytes path)
{
    needle__hash_pair *chain = needle__hash_map_find(&into->map, path);
    if (chain)
        return chain;
    path.next = needle__arena_copy(&into->keys, path.next, path.left);
    return path.next ? needle__hash_map_add(&into->map, path, NO_LINK) : NULL;
}

static bool add_position(needle__ice_delete_set *into, needle__hash_pair *chain, uint64_t row,
                         int64_t sequence)
{
    chain_link *last = chain->value == NO_LINK ? NULL : (chain_link *)(void *)into->data.data + chain->value;
    if (last && last->sequence == sequence && last->range.first + last->range.count == row) {
        last->range.count++;
        return true;
    }
    chain_link link = {{row, 1}, sequence, chain->value};
    chain->value = (int64_t)(into->data.size / sizeof link);
    return needle__buf_append(&into->data, &link, sizeof link);
}

static needle_status add_batch(const needle__column *batch, const needle__ice_entry *deletes,
                               needle__ice_delete_set *into, needle_error *err)
{
    const needle__column *paths = &batch->children[0], *rows = &batch->children[1];
    if (paths->null_count > 0 || rows->null_count > 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "%s: a path or position is null", deletes->path);
    needle__hash_pair *chain = NULL;
    for (size_t i = 0; i < batch->length; i++) {
        needle__bytes path = needle__column_value(paths, i);
        int64_t row = needle__column_int(rows, i);
        if (row < 0)
            return needle__fail(err, NEEDLE_ECORRUPT, "%s: a position is negative", deletes->path);
        if (!chain || needle__bytes_compare(chain->key, path) != 0)
            chain = chain_of(into, path);
        if (!chain || !add_position(into, chain, (uint64_t)row, deletes->sequence))
            return needle__no_memory(err);
    }
    return NEEDLE_OK;
}

needle_status needle__ice_positions_load(const needle__ice_table *table, const needle__ice_entry *deletes,
                                         needle__ice_delete_set *into, needle_error *err)
{
    char *uri;
    needle__scan *scan = NULL;
    needle__column *batch;
    NEEDLE__TRY(needle__table_path(deletes->path, &uri, err));
    needle_status st = needle__scan_open(table->store, uri, NULL, table->control, &scan, err);
    if (st == NEEDLE_OK)
        st = select_columns(scan, uri, err);
    if (st == NEEDLE_OK)
        st = needle__ice_check_rows(scan, deletes, err);
    while (st == NEEDLE_OK && (st = needle__scan_next(scan, &batch, err)) == NEEDLE_OK && batch)
        st = add_batch(batch, deletes, into, err);
    needle__scan_close(scan);
    free(uri);
    return st;
}

void needle__ice_positions_apply(const needle__ice_delete_set *loaded, const needle__ice_entry *data,
                                 needle__buf *ranges)
{
    const needle__hash_pair *chain = needle__hash_map_find(&loaded->map, needle__hash_key(data->path));
    const chain_link *links = (const chain_link *)(const void *)loaded->data.data;
    for (int64_t at = chain ? chain->value : NO_LINK; at != NO_LINK; at = links[at].previous) {
        if (links[at].sequence >= data->sequence)
            needle__buf_append(ranges, &links[at].range, sizeof links[at].range);
    }
}
