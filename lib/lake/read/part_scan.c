#include "lake/read/part_scan.h"

#include "base/memory.h"
#include "column/key.h"

/* A footer has no checksum, and a column whose id is damaged would read as null. */
static bool has_its_columns(const needle__table_def *table, const needle__part *part,
                            const needle__field *file)
{
    for (size_t i = 0; i < table->schema.child_count; i++) {
        const needle__field *column = &table->schema.children[i];
        bool key = i == table->packing_key || i == table->lookup_key;
        bool written = column->id <= part->last_column_id && table->columns[i].kind != NEEDLE__COLUMN_ALIAS;
        if ((key || written) && needle__field_pair(file, column, NEEDLE__BY_ID) < 0)
            return false;
    }
    return true;
}

needle_status needle__part_scan_open(const needle__pinned *pinned, const needle__part *part,
                                     needle__scan **out, const needle__control *control, needle_error *err)
{
    needle__identity any_copy = needle__identity_of_size(part->identity.size);
    char *uri = needle__lake_uri(pinned->lake, part->name, NEEDLE__PART_DATA);
    *out = NULL;
    needle_status st = uri ? needle__scan_open(pinned->lake->store, uri, &any_copy, control, out, err)
                           : needle__no_memory(err);
    if (st == NEEDLE_OK && (needle__scan_rows(*out) != part->rows ||
                            !has_its_columns(pinned->table, part, &needle__scan_schema(*out)->root)))
        st = needle__fail(err, NEEDLE_ECORRUPT, "%s is not the file that the catalog describes", uri);
    free(uri);
    return st;
}

typedef struct {
    needle__bytes wanted[2]; /* the packing key, and the lookup key */
    size_t key_count;
    needle__buf key;
    needle__row_range *row_ranges;
    size_t range_count, range_capacity;
} search;

static bool row_matches(search *s, const needle__column *const *keys, size_t row)
{
    for (size_t i = 0; i < s->key_count; i++) {
        s->key.size = 0;
        needle__key_encode(&keys[i], 1, row, &s->key);
        if (needle__bytes_compare(needle__buf_bytes(&s->key), s->wanted[i]) != 0)
            return false;
    }
    return true;
}

static needle_status search_batch(search *s, const needle__column *batch, uint64_t first_row,
                                  needle_error *err)
{
    const needle__column *keys[] = {&batch->children[0], &batch->children[s->key_count - 1]};
    for (size_t row = 0, end; row < batch->length; row = end) {
        end = needle__key_next_change(keys, s->key_count, row);
        if (!row_matches(s, keys, row))
            continue;
        if (!NEEDLE__GROW(s->row_ranges, s->range_capacity, s->range_count + 1))
            return needle__no_memory(err);
        s->row_ranges[s->range_count++] = (needle__row_range){first_row + row, end - row};
    }
    return needle__buf_status(&s->key, err);
}

static needle_status search_file(search *s, const needle__table_def *table, needle__scan *scan,
                                 needle_error *err)
{
    const needle__field *file = &needle__scan_schema(scan)->root, *columns = table->schema.children;
    size_t keys[] = {(size_t)needle__field_pair(file, &columns[table->packing_key], NEEDLE__BY_ID),
                     (size_t)needle__field_pair(file, &columns[table->lookup_key], NEEDLE__BY_ID)};
    NEEDLE__TRY(needle__scan_select(scan, keys, s->key_count, false, err));
    for (uint64_t row = 0;;) {
        needle__column *batch;
        NEEDLE__TRY(needle__scan_next(scan, &batch, err));
        if (!batch)
            return NEEDLE_OK;
        NEEDLE__TRY(search_batch(s, batch, row, err));
        row += batch->length;
    }
}

static needle_status keep_visible(search *s, const needle__part *part, needle__arena *arena,
                                  needle__row_ranges *out, needle_error *err)
{
    needle__row_ranges found = {s->row_ranges, needle__row_ranges_join(s->row_ranges, s->range_count)};
    needle__row_ranges mask = {part->mask, part->mask_count};
    *out = (needle__row_ranges){needle__arena_copy(arena, found.items, found.count * sizeof *found.items),
                                found.count};
    return out->items && needle__row_ranges_hide(out, mask, arena) ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__part_scan_find(const needle__pinned *pinned, const needle__part *part,
                                     needle__bytes packing_key, const needle__bytes *lookup_key,
                                     needle__arena *arena, needle__row_ranges *out,
                                     const needle__control *control, needle_error *err)
{
    search s = {.wanted = {packing_key}, .key_count = 1};
    needle__scan *scan;
    *out = (needle__row_ranges){0};
    if (lookup_key && pinned->table->packing_key != pinned->table->lookup_key)
        s.wanted[s.key_count++] = *lookup_key;
    needle_status st = needle__part_scan_open(pinned, part, &scan, control, err);
    if (st == NEEDLE_OK)
        st = search_file(&s, pinned->table, scan, err);
    if (st == NEEDLE_OK && s.range_count > 0)
        st = keep_visible(&s, part, arena, out, err);
    needle__scan_close(scan);
    needle__buf_release(&s.key);
    free(s.row_ranges);
    return st;
}
