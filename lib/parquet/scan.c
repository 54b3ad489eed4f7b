/* A scan takes one row group at a time: it maps the group's pages, then reads them through the same cursors
 * that lookups use. */
#include "parquet/scan.h"

#include "base/memory.h"
#include "parquet/mapping/page_walk.h"
#include "parquet/metadata/table_variants.h"
#include "parquet/read/assemble.h"

enum {
    FIRST_BATCH_ROWS = 1024,
    MOST_BATCH_ROWS = 16384,
    BATCH_BYTES = 4 << 20,
    FRUGAL_GROWTH = 8, /* from one batch's rows to the next's */
    NEAR_CHUNKS = 4096 /* a gap that reading ahead may cross */
};

struct needle__scan {
    needle__arena arena;
    needle__file_reader reader;
    needle__footer footer;
    uint64_t data_end;

    bool map;
    needle__mapper *mapper;
    needle__page_copies copies;
    needle__field selection;
    size_t *columns;
    needle__cursor **cursors; /* for each leaf; NULL if it is not selected */
    needle__assembler assembler;
    needle__column batch;

    size_t next_group;
    uint64_t row;
    uint64_t group_end;
    size_t batch_rows;
    size_t batch_bytes;
};

static needle_status name_file(const needle__scan *scan, needle_status st, needle_error *err)
{
    if (st == NEEDLE_OK || st == NEEDLE_ECANCELLED || scan->reader.store_failed)
        return st;
    return needle__error_prefix(err, st, "%s", scan->reader.uri);
}

needle_status needle__scan_open(needle_store *store, const char *uri, const needle__identity *identity,
                                const needle__control *control, needle__scan **out, needle_error *err)
{
    needle__scan *scan = needle__calloc(1, sizeof *scan);
    *out = NULL;
    if (!scan)
        return needle__no_memory(err);
    uri = needle__arena_text(&scan->arena, uri);
    needle_status st = uri ? needle__file_reader_open(&scan->reader, store, uri, identity, control, err)
                           : needle__no_memory(err);
    if (st == NEEDLE_OK)
        st = name_file(
            scan, needle__page_walk_footer(&scan->reader, &scan->arena, &scan->footer, &scan->data_end, err),
            err);
    if (st == NEEDLE_OK)
        *out = scan;
    else
        needle__scan_close(scan);
    return st;
}

void needle__scan_close(needle__scan *scan)
{
    if (!scan)
        return;
    for (size_t i = 0; scan->cursors && i < scan->footer.schema->leaf_count; i++) {
        if (scan->cursors[i])
            needle__cursor_release(scan->cursors[i]);
    }
    needle__column_release(&scan->batch);
    needle__assembler_release(&scan->assembler);
    needle__mapper_close(scan->mapper);
    needle__page_copies_release(&scan->copies);
    needle__file_reader_release(&scan->reader);
    needle__arena_release(&scan->arena);
    free(scan);
}

needle__schema *needle__scan_schema(needle__scan *scan)
{
    return scan->footer.schema;
}

const needle__footer *needle__scan_footer(const needle__scan *scan)
{
    return &scan->footer;
}

const needle__identity *needle__scan_identity(const needle__scan *scan)
{
    return &scan->reader.identity;
}

uint64_t needle__scan_rows(const needle__scan *scan)
{
    return scan->footer.rows;
}

void needle__scan_read_as(needle__scan *scan, const needle__schema *schema)
{
    needle__schema *own = scan->footer.schema;
    bool same = own->leaf_count == schema->leaf_count;
    for (size_t i = 0; same && i < own->leaf_count; i++) {
        const needle__leaf *a = &own->leaves[i], *b = &schema->leaves[i];
        same = a->physical == b->physical && a->width == b->width && a->max_def == b->max_def &&
               a->max_rep == b->max_rep;
    }
    if (same)
        *own = *schema;
}

needle_status needle__scan_expect_variants(needle__scan *scan, const needle__field *table, bool *found,
                                           needle_error *err)
{
    needle__schema *before = scan->footer.schema;
    NEEDLE__TRY(needle__table_variants_apply(&scan->arena, table, &scan->footer.schema, err));
    *found = scan->footer.schema != before;
    return NEEDLE_OK;
}

void needle__scan_only_group(needle__scan *scan, size_t group)
{
    for (size_t i = 0; i < scan->footer.group_count; i++) {
        if (i != group)
            scan->footer.groups[i].rows = 0;
    }
    scan->footer.rows = (uint64_t)scan->footer.groups[group].rows;
}

const needle__field *needle__scan_selection(const needle__scan *scan)
{
    return &scan->selection;
}

needle_status needle__scan_select(needle__scan *scan, const size_t *columns, size_t count, bool map,
                                  needle_error *err)
{
    const needle__schema *schema = scan->footer.schema;
    needle__field *fields = needle__arena_alloc(&scan->arena, count, sizeof *fields);
    scan->columns = needle__arena_copy(&scan->arena, columns, count * sizeof *columns);
    scan->cursors = needle__arena_alloc(&scan->arena, schema->leaf_count, sizeof(needle__cursor *));
    if (!fields || !scan->columns || !scan->cursors)
        return needle__no_memory(err);

    for (size_t i = 0; i < count; i++) {
        const needle__node *node = &schema->node.children[columns[i]];
        fields[i] = schema->root.children[columns[i]];
        for (size_t leaf = node->first_leaf; leaf < node->first_leaf + node->leaf_count; leaf++) {
            scan->cursors[leaf] = needle__arena_alloc(&scan->arena, 1, sizeof(needle__cursor));
            if (!scan->cursors[leaf])
                return needle__no_memory(err);
        }
    }
    scan->selection =
        (needle__field){.name = "", .type = NEEDLE__STRUCT, .child_count = count, .children = fields};
    scan->map = map;
    scan->batch_rows = FIRST_BATCH_ROWS;
    scan->batch_bytes = BATCH_BYTES;
    NEEDLE__TRY(needle__mapper_open(schema, map, &scan->mapper, err));
    if (map) {
        NEEDLE__TRY(needle__file_reader_start_checksum(&scan->reader, err));
        NEEDLE__TRY(needle__page_copies_open(&scan->copies, &scan->footer, &scan->reader, err));
    }
    return needle__column_init(&scan->batch, &scan->selection, err);
}

needle_status needle__scan_select_by_id(needle__scan *scan, const needle__field *wanted, needle_error *err)
{
    const needle__field *root = &scan->footer.schema->root;
    size_t *columns = needle__arena_alloc(&scan->arena, root->child_count, sizeof *columns), count = 0;
    if (!columns)
        return needle__no_memory(err);
    for (size_t i = 0; i < root->child_count; i++) {
        if (root->children[i].has_id && needle__field_pair(wanted, &root->children[i], NEEDLE__BY_ID) >= 0)
            columns[count++] = i;
    }
    return needle__scan_select(scan, columns, count, false, err);
}

void needle__scan_spare_memory(needle__scan *scan, size_t batch_bytes)
{
    scan->reader.input.frugal = true;
    scan->batch_bytes = NEEDLE__MIN(batch_bytes, (size_t)BATCH_BYTES);
    scan->batch_rows = 1;
}

size_t needle__scan_memory(const needle__scan *scan)
{
    size_t total = 0;
    for (size_t i = 0; i < scan->footer.schema->leaf_count; i++)
        total += scan->cursors[i] ? needle__cursor_memory(scan->cursors[i]) : 0;
    return total;
}

/* The end of the stretch of wanted chunks that begins with this one. */
static uint64_t find_horizon(const needle__scan *scan, const needle__row_group *group, size_t leaf)
{
    if (scan->map)
        return scan->data_end;
    uint64_t end = (uint64_t)group->chunks[leaf].start;
    for (; leaf < group->chunk_count && scan->cursors[leaf] &&
           (uint64_t)group->chunks[leaf].start - end < NEAR_CHUNKS;
         leaf++)
        end = (uint64_t)group->chunks[leaf].start + (uint64_t)group->chunks[leaf].stored_size;
    return NEEDLE__MIN(end, scan->data_end);
}

static needle_status load_group(needle__scan *scan, needle_error *err)
{
    const needle__schema *schema = scan->footer.schema;
    size_t number = scan->next_group++;
    const needle__row_group *group = &scan->footer.groups[number];
    if (group->rows == 0)
        return NEEDLE_OK;
    needle__file_reader_drop(&scan->reader);
    if (!scan->map)
        needle__mapper_forget(scan->mapper);

    NEEDLE__TRY(needle__page_copies_load(&scan->copies, &scan->reader, number, schema->leaf_count,
                                         scan->data_end, err));
    needle__page_walk walk = {
        .reader = &scan->reader, .mapper = scan->mapper, .copies = &scan->copies, .data_end = scan->data_end};
    for (size_t leaf = 0; leaf < schema->leaf_count; leaf++) {
        walk.keep = scan->cursors[leaf] != NULL;
        if (!walk.keep && !scan->map)
            continue;
        if ((uint64_t)group->chunks[leaf].start >= walk.horizon)
            walk.horizon = find_horizon(scan, group, leaf);
        needle_status st = needle__page_walk_chunk(&walk, schema, group, leaf, err);
        if (st != NEEDLE_OK && st != NEEDLE_ECANCELLED && !scan->reader.store_failed)
            return needle__error_prefix(err, st, "row group %zu, column \"%s\"", number,
                                        schema->leaves[leaf].path);
        NEEDLE__TRY(st);
    }
    for (size_t leaf = 0; leaf < schema->leaf_count; leaf++) {
        needle__leaf_map map = needle__mapper_leaf(scan->mapper, leaf);
        if (scan->cursors[leaf])
            needle__cursor_open(scan->cursors[leaf], &schema->leaves[leaf], &map, &scan->reader.input);
    }
    if (scan->copies.used)
        needle__mapper_flag(scan->mapper, NEEDLE__MAP_INTERLEAVED);
    if (scan->copies.small_groups)
        needle__mapper_flag(scan->mapper, NEEDLE__MAP_SMALL_GROUPS);
    scan->group_end += (uint64_t)group->rows;
    return NEEDLE_OK;
}

static needle_status cursor_of(void *context, size_t leaf, needle__cursor **out, needle_error *err)
{
    (void)err;
    *out = ((needle__scan *)context)->cursors[leaf];
    return NEEDLE_OK;
}

static needle_status read_rows(needle__scan *scan, size_t rows, needle_error *err)
{
    needle__row_range row_range = {scan->row, rows};
    needle__selection selection = {scan->footer.schema, cursor_of, scan, &row_range, 1};
    needle__column_clear(&scan->batch);
    for (size_t i = 0; i < scan->selection.child_count; i++)
        NEEDLE__TRY(
            needle__assemble(&scan->assembler, &selection, scan->columns[i], &scan->batch.children[i], err));
    return needle__column_commit(&scan->batch, NULL, rows, err);
}

/* Row sizes are unknown beforehand, so each batch's length follows from the bytes of the one before. */
static needle_status read_batch(needle__scan *scan, needle_error *err)
{
    size_t rows = NEEDLE__MIN(scan->batch_rows, scan->group_end - scan->row);
    needle_status st = read_rows(scan, rows, err);
    while (st == NEEDLE_ELIMIT && rows > 1) {
        rows = (rows + 15) / 16;
        st = read_rows(scan, rows, err);
    }
    NEEDLE__TRY(st);
    size_t fitting = rows * scan->batch_bytes / (needle__column_bytes(&scan->batch) + 1);
    if (scan->reader.input.frugal)
        fitting = NEEDLE__MIN(fitting, scan->batch_rows * FRUGAL_GROWTH);
    scan->batch_rows = NEEDLE__MIN(NEEDLE__MAX(fitting, 1), MOST_BATCH_ROWS);
    scan->row += rows;
    return NEEDLE_OK;
}

needle_status needle__scan_next(needle__scan *scan, needle__column **batch, needle_error *err)
{
    *batch = NULL;
    NEEDLE__TRY(needle__control_check(scan->reader.control, err));
    while (scan->row == scan->group_end) {
        if (scan->next_group == scan->footer.group_count)
            return NEEDLE_OK;
        NEEDLE__TRY(name_file(scan, load_group(scan, err), err));
    }
    NEEDLE__TRY(name_file(scan, read_batch(scan, err), err));
    *batch = &scan->batch;
    return NEEDLE_OK;
}

needle_status needle__scan_map(needle__scan *scan, needle__buf *out, needle_error *err)
{
    uint64_t checksum;
    NEEDLE__TRY(needle__file_reader_checksum(&scan->reader, &checksum, err));
    return needle__mapper_finish(scan->mapper, checksum, out, err);
}
