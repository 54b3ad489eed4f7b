#include "index/build/segment_scan.h"

#include "base/memory.h"
#include "parquet/format/format.h"
#include "parquet/read/assemble.h"

enum { BATCH_BYTES = 4 << 20, MOST_BATCH_ROWS = 1 << 16, LARGEST_FETCH = 8 << 20 };

struct needle__segment_scan {
    needle__page_input input; /* first, so that it can be cast */
    needle_store *store;
    const needle__control *control;
    needle__mapped_file file;
    needle__field columns;
    needle__buf fetched;
    uint64_t fetched_offset;
    needle__cursor cursor;
    needle__assembler assembler;
    needle__column batch;
};

static needle_status fetch(const needle__segment_scan *scan, uint64_t offset, size_t size, uint8_t *room,
                           needle_error *err)
{
    needle__read read = {scan->file.uri, &scan->file.identity, offset, size, .buffer = room};
    needle_status st = needle__store_read(scan->store, &read, 1, NULL, scan->control, err);
    if (st == NEEDLE_ESTALE)
        return needle__fail(err, NEEDLE_ECORRUPT, "it is missing, or its size has changed");
    return st;
}

static needle_status read_bytes(needle__page_input *self, uint64_t offset, size_t size, uint8_t *room,
                                const uint8_t **out, needle_error *err)
{
    const needle__segment_scan *scan = (const needle__segment_scan *)self;
    uint64_t inside = offset - scan->fetched_offset;
    if (offset >= scan->fetched_offset && inside <= scan->fetched.size &&
        size <= scan->fetched.size - inside) {
        *out = scan->fetched.data + inside;
        return NEEDLE_OK;
    }
    *out = room;
    return fetch(scan, offset, size, room, err);
}

needle_status needle__segment_scan_open(const needle__segment *segment, needle_store *store,
                                        const needle__control *control, needle__segment_scan **out,
                                        needle_error *err)
{
    needle__segment_scan *scan = *out = needle__calloc(1, sizeof *scan);
    if (!scan)
        return needle__no_memory(err);
    scan->input.read = read_bytes;
    scan->store = store;
    scan->control = control;
    scan->columns = needle__segment_columns(segment);
    NEEDLE__TRY(needle__segment_file(segment, &scan->file, control, err));
    return needle__column_init(&scan->batch, &scan->columns, err);
}

void needle__segment_scan_close(needle__segment_scan *scan)
{
    if (!scan)
        return;
    needle__cursor_release(&scan->cursor);
    needle__assembler_release(&scan->assembler);
    needle__column_release(&scan->batch);
    needle__buf_release(&scan->fetched);
    free(scan);
}

uint64_t needle__segment_batch_rows(const needle__segment *segment)
{
    uint64_t row_bytes = segment->record.column_bytes / segment->record.rows;
    return NEEDLE__MIN(BATCH_BYTES / NEEDLE__MAX(row_bytes, 1) + 1, MOST_BATCH_ROWS);
}

static needle_status page_of(const needle__segment_scan *scan, size_t leaf, uint64_t row,
                             needle__page_ref *out, needle_error *err)
{
    needle__leaf_map map;
    NEEDLE__TRY(needle__map_leaf(scan->file.map, leaf, &map, err));
    return needle__map_page(&map, needle__map_find_row(&map, row), out, err);
}

/* A row group starts with its hashes, so all that the rows need lies between the first leaf's page of the
 * first row and the last leaf's page of the last row. */
static needle_status fetch_rows(needle__segment_scan *scan, needle__row_range rows, needle_error *err)
{
    needle__page_ref first, last;
    NEEDLE__TRY(page_of(scan, 0, rows.first, &first, err));
    NEEDLE__TRY(page_of(scan, scan->file.schema->leaf_count - 1, rows.first + rows.count - 1, &last, err));
    size_t size = NEEDLE__MIN(last.page->offset + last.page->stored_size - first.page->offset, LARGEST_FETCH);
    scan->fetched.size = 0;
    scan->fetched_offset = first.page->offset;
    uint8_t *room = needle__buf_extend(&scan->fetched, size);
    return room ? fetch(scan, scan->fetched_offset, size, room, err) : needle__no_memory(err);
}

static needle_status open_cursor(void *context, size_t leaf, needle__cursor **out, needle_error *err)
{
    needle__segment_scan *scan = context;
    needle__leaf_map map;
    NEEDLE__TRY(needle__map_leaf(scan->file.map, leaf, &map, err));
    needle__cursor_open(&scan->cursor, &scan->file.schema->leaves[leaf], &map, &scan->input);
    *out = &scan->cursor;
    return NEEDLE_OK;
}

static needle_status read_rows(needle__segment_scan *scan, needle__row_range rows, needle_error *err)
{
    needle__selection selection = {scan->file.schema, open_cursor, scan, &rows, 1};
    needle__column_clear(&scan->batch);
    if (scan->columns.child_count > 0)
        NEEDLE__TRY(fetch_rows(scan, rows, err));
    for (size_t i = 0; i < scan->columns.child_count; i++)
        NEEDLE__TRY(needle__assemble(&scan->assembler, &selection, 1 + i, &scan->batch.children[i], err));
    return needle__column_commit(&scan->batch, NULL, rows.count, err);
}

needle_status needle__segment_scan_read(needle__segment_scan *scan, needle__row_range rows,
                                        const needle__column **batch, needle_error *err)
{
    NEEDLE__TRY(needle__control_check(scan->control, err));
    *batch = &scan->batch;
    needle_status st = read_rows(scan, rows, err);
    return st == NEEDLE_ECORRUPT ? needle__error_prefix(err, st, "%s", scan->file.uri) : st;
}
