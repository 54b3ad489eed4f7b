/* A Parquet file, whose page CRCs all pass. It is read from start to end, and then mapped and entered at a
 * few rows, as a lookup would. Both ways must give the same values. */
#include "base/hash.h"
#include "column/text.h"
#include "fuzz.h"
#include "parquet/read/assemble.h"
#include "parquet/scan.h"

enum { MOST_ROWS = 1 << 16, MOST_BYTES = 4 << 20, PICKS = 9 };

typedef struct {
    needle__page_input input; /* first, so that it can be cast */
    needle__bytes file;
    needle__row_range row_ranges[PICKS];
    size_t range_count;
    needle__buf expected; /* those rows, as JSON */
    const needle__schema *schema;
    needle__buf map;
    needle__cursor cursor;
} reading;

__typeof__(needle__crc_check) __wrap_needle__crc_check;

needle_status __wrap_needle__crc_check(const uint8_t *stored, size_t size, uint32_t crc, needle_error *err)
{
    (void)stored, (void)size, (void)crc, (void)err;
    return NEEDLE_OK;
}

static void pick_rows(reading *r, uint64_t rows)
{
    uint64_t stride = rows / PICKS + 2, state = r->file.left;
    for (uint64_t start = 0; start < rows; start += stride) {
        state = needle__hash(&state, sizeof state, 0);
        uint64_t first = start + state % (stride - 1);
        if (first < rows)
            r->row_ranges[r->range_count++] = (needle__row_range){first, 1};
    }
}

static bool read_through(reading *r, needle__scan *scan)
{
    needle_error err;
    size_t columns[64], count = NEEDLE__MIN(needle__scan_schema(scan)->root.child_count, 64), next = 0;
    for (size_t i = 0; i < count; i++)
        columns[i] = i;
    if (count < needle__scan_schema(scan)->root.child_count ||
        !FUZZ_OK(needle__scan_select(scan, columns, count, false, &err)))
        return false;
    needle__column *batch;
    for (uint64_t row = 0, bytes = 0; bytes < MOST_BYTES && FUZZ_OK(needle__scan_next(scan, &batch, &err));
         row += batch->length) {
        if (!batch)
            return !r->expected.failed;
        fuzz_check_column(batch);
        bytes += needle__column_bytes(batch);
        for (; bytes < MOST_BYTES && next < r->range_count && r->row_ranges[next].first < row + batch->length;
             next++)
            needle__text_json(batch, r->row_ranges[next].first - row, &r->expected);
    }
    return false;
}

static bool make_map(reading *r, needle__scan *scan)
{
    needle_error err;
    needle__column *batch = NULL;
    bool going = FUZZ_OK(needle__scan_select(scan, NULL, 0, true, &err));
    while (going && (going = FUZZ_OK(needle__scan_next(scan, &batch, &err))) && batch)
        continue;
    r->schema = needle__scan_schema(scan);
    return going && FUZZ_OK(needle__scan_map(scan, &r->map, &err));
}

static needle_status read_stored(needle__page_input *self, uint64_t offset, size_t size, uint8_t *room,
                                 const uint8_t **out, needle_error *err)
{
    (void)err;
    needle__bytes file = ((reading *)self)->file;
    FUZZ_REQUIRE(offset <= file.left && size <= file.left - offset);
    *out = memcpy(room, file.next + offset, size);
    return NEEDLE_OK;
}

static needle_status open_leaf(void *context, size_t leaf, needle__cursor **out, needle_error *err)
{
    reading *r = context;
    needle__leaf_map map;
    NEEDLE__TRY(needle__map_leaf(needle__buf_bytes(&r->map), leaf, &map, err));
    needle__cursor_open(&r->cursor, &r->schema->leaves[leaf], &map, &r->input);
    *out = &r->cursor;
    return NEEDLE_OK;
}

static void seek_rows(reading *r, bool compare)
{
    needle_error err;
    needle__assembler assembler = {0};
    needle__column batch = {0};
    needle__buf found = {0};
    needle__selection selection = {r->schema, open_leaf, r, r->row_ranges, r->range_count};
    needle_status st = needle__column_init(&batch, &r->schema->root, &err);
    for (size_t i = 0; st == NEEDLE_OK && i < r->schema->root.child_count; i++)
        st = needle__assemble(&assembler, &selection, i, &batch.children[i], &err);
    if (st == NEEDLE_OK)
        st = needle__column_commit(&batch, NULL, r->range_count, &err);
    if (compare ? FUZZ_MUST(st) : FUZZ_OK(st)) {
        fuzz_check_column(&batch);
        for (size_t row = 0; compare && row < batch.length; row++)
            needle__text_json(&batch, row, &found);
        FUZZ_REQUIRE(!compare || found.failed ||
                     strcmp(needle__buf_string(&found), needle__buf_string(&r->expected)) == 0);
    }
    needle__buf_release(&found);
    needle__column_release(&batch);
    needle__assembler_release(&assembler);
    needle__cursor_release(&r->cursor);
}

/* In a damaged file two leaves of one list may disagree on its rows, which a reader notices only by their
 * sums. */
static bool leaves_must_agree(const needle__schema *schema)
{
    for (size_t i = 0; i < schema->leaf_count; i++) {
        if (schema->leaves[i].max_rep > 0 && schema->leaf_count > schema->root.child_count)
            return false;
    }
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static needle_store *store;
    needle_error err;
    FUZZ_REQUIRE(store || needle_store_open(NULL, &store, &err) == NEEDLE_OK);
    const char *path = fuzz_write_file("pages.parquet", data, size);
    reading r = {.input.read = read_stored, .file = {data, size}};
    needle__scan *whole = NULL, *mapped = NULL;
    if (FUZZ_OK(needle__scan_open(store, path, NULL, NULL, &whole, &err)) &&
        needle__scan_rows(whole) <= MOST_ROWS) {
        pick_rows(&r, needle__scan_rows(whole));
        bool valid = read_through(&r, whole);
        if (FUZZ_MUST(needle__scan_open(store, path, NULL, NULL, &mapped, &err)) && make_map(&r, mapped) &&
            r.range_count > 0)
            seek_rows(&r, valid && leaves_must_agree(r.schema));
    }
    needle__scan_close(whole);
    needle__scan_close(mapped);
    needle__buf_release(&r.map);
    needle__buf_release(&r.expected);
    return 0;
}
