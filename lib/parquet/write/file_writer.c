/* Rows gather in `held` until they make a row group. The group's columns are then encoded in parallel, in
 * memory, and written one after another. Small row groups gather and are encoded many at a time. */
#include "parquet/write/file_writer.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/system.h"
#include "base/utf8.h"
#include "column/key.h"
#include "parquet/mapping/page_copies.h"
#include "parquet/write/place.h"
#include "parquet/write/small_groups.h"
#include "parquet/write/type_hints.h"
#include "store/uri.h"

enum {
    DEFAULT_GROUP_ROWS = 1 << 20,
    MOST_GROUP_ROWS = 1 << 26,
    LARGEST_GROUP = 256 << 20,
    LARGEST_SMALL_GROUPS = 16 << 20, /* together */
    GROUP_SHARE = 4, /* of the budget: a row group is held as rows, as encoded pages and as compressed ones */
    INDEX_SHARE = 16, /* for page indexes that wait for the footer */
    LATE_ENTRIES = 2, /* of the footer: the caller's, and the layout */
    ROW_OVERHEAD = 16,
    PAGE_OVERHEAD = 96,
    PARALLEL_BYTES = 256 << 10 /* a smaller row group is not worth a thread */
};

struct needle__file_writer {
    needle__arena arena;
    needle__file_options opts;
    const char *uri;
    needle__out_plan plan;
    needle__schema *schema; /* as a reader sees it */
    needle__out_footer footer;
    size_t group_capacity;
    size_t indexed_groups; /* those whose page indexes are written */

    size_t group_bytes, row_overhead;
    needle__column held, carried;
    needle__buf ends; /* uint32: the row after each key of `held` */
    needle__out_rows rows;
    needle__out_worker *workers;
    needle__out_chunk *chunks;
    needle__small_groups small_groups;
    needle__placer placer;
    needle__buf map;
};

static needle_status copy_metadata(needle__file_writer *w, needle_error *err)
{
    size_t count = w->footer.metadata_count = w->opts.metadata_count;
    w->footer.metadata = needle__arena_alloc(&w->arena, count + NEEDLE__MAX_TYPE_HINT_ENTRIES + LATE_ENTRIES,
                                             2 * sizeof(char *));
    for (size_t i = 0; w->footer.metadata && i < 2 * count; i++) {
        const char *text = w->opts.metadata ? w->opts.metadata[i] : NULL;
        if (!text || !needle__utf8_valid(text, strlen(text)))
            return needle__fail(err, NEEDLE_EINVAL, "a footer entry is NULL, or not UTF-8");
        if (i % 2 == 0 && strcmp(text, NEEDLE__LAYOUT_ENTRY) == 0)
            return needle__fail(err, NEEDLE_EINVAL, "the footer entry %s is reserved", text);
        w->footer.metadata[i] = needle__arena_text(&w->arena, text);
        if (!w->footer.metadata[i])
            return needle__no_memory(err);
    }
    w->footer.for_iceberg = w->opts.for_iceberg;
    return w->footer.metadata ? needle__out_type_hints(&w->arena, &w->footer, err) : needle__no_memory(err);
}

static needle_status make_plan(needle__file_writer *w, needle_error *err)
{
    needle__file_options *o = &w->opts;
    NEEDLE__TRY(needle__out_plan_make(&w->arena, o->schema, &w->plan, err));
    NEEDLE__TRY(needle__schema_build(&w->arena, w->plan.elements, w->plan.element_count, &w->schema, err));
    size_t *sorted_by = needle__arena_alloc(&w->arena, o->sorted_count, sizeof *sorted_by);
    o->sorted_by = needle__arena_copy(&w->arena, o->sorted_by, o->sorted_count * sizeof *o->sorted_by);
    bool small = o->layout.group_bytes > 0;
    o->threads = NEEDLE__MAX(small ? o->threads : NEEDLE__MIN(o->threads, w->plan.leaf_count), 1);
    w->workers = needle__arena_alloc(&w->arena, o->threads, sizeof *w->workers);
    w->chunks = needle__arena_alloc(&w->arena, w->plan.leaf_count, sizeof *w->chunks);
    if (!sorted_by || !o->sorted_by || !w->workers || !w->chunks)
        return needle__no_memory(err);
    if (o->key_count > NEEDLE__MAX_KEY_PARTS)
        return needle__fail(err, NEEDLE_EINVAL, "a key has at most %d columns", NEEDLE__MAX_KEY_PARTS);
    for (size_t i = 0; i < o->sorted_count; i++) {
        sorted_by[i] = needle__out_plan_leaf(&w->plan, &o->sorted_by[i]);
        w->plan.leaves[sorted_by[i]].key = i < o->key_count;
    }
    for (size_t i = 0; i < o->threads; i++)
        w->workers[i].compressor = o->compressor;
    w->footer =
        (needle__out_footer){&w->plan, o->compressor.codec, sorted_by, .sorted_count = o->sorted_count};

    bool page_per_key = o->layout.page_entries == 0 && !o->layout.interleaved;
    w->row_overhead = ROW_OVERHEAD + (page_per_key ? PAGE_OVERHEAD * w->plan.leaf_count : 0);
    w->group_bytes = NEEDLE__MIN(o->memory_bytes / GROUP_SHARE + 1,
                                 (size_t)(small ? LARGEST_SMALL_GROUPS : LARGEST_GROUP));
    w->small_groups = (needle__small_groups){o, &w->plan, .workers = w->workers};
    o->row_group_rows =
        NEEDLE__MIN(o->row_group_rows ? o->row_group_rows : DEFAULT_GROUP_ROWS, MOST_GROUP_ROWS);
    return copy_metadata(w, err);
}

static needle_status name_file(const char *uri, needle_status st, needle_error *err)
{
    needle__uri_label label = needle__uri_show(uri);
    if (st == NEEDLE_OK || st == NEEDLE_ECANCELLED || !err || strstr(err->message, label.text))
        return st;
    return needle__error_prefix(err, st, "%s", label.text);
}

static needle_status start(needle__file_writer *w, const char *uri, needle_error *err)
{
    w->uri = needle__arena_text(&w->arena, uri);
    if (!w->uri)
        return needle__no_memory(err);
    NEEDLE__TRY(make_plan(w, err));
    NEEDLE__TRY(needle__column_init(&w->held, &w->plan.root, err));
    NEEDLE__TRY(needle__column_init(&w->carried, &w->plan.root, err));
    w->placer.opts = &w->opts;
    w->placer.plan = &w->plan;
    if (w->opts.map) {
        NEEDLE__TRY(needle__mapper_open(w->schema, true, &w->placer.mapper, err));
        w->placer.checksum = needle__hash_start();
        if (!w->placer.checksum)
            return needle__no_memory(err);
    }
    if (!w->opts.output)
        NEEDLE__TRY(needle__upload_open(w->opts.store, w->uri, w->opts.control, &w->placer.upload, err));
    if (w->opts.cache)
        needle__upload_cache(w->placer.upload);
    needle__emitter_open(&w->placer.emitter);
    return needle__place_bytes(&w->placer, "PAR1", 4, err);
}

needle_status needle__file_writer_open(const char *uri, const needle__file_options *opts,
                                       needle__file_writer **out, needle_error *err)
{
    *out = NULL;
    needle__file_writer *w = needle__calloc(1, sizeof *w);
    if (!w)
        return needle__no_memory(err);
    w->opts = *opts;
    needle_status st = start(w, uri, err);
    if (st == NEEDLE_OK)
        *out = w;
    else
        needle__file_writer_close(w);
    return name_file(uri, st, err);
}

void needle__file_writer_close(needle__file_writer *writer)
{
    if (!writer)
        return;
    for (size_t i = 0; writer->workers && i < writer->opts.threads; i++)
        needle__out_worker_release(&writer->workers[i]);
    for (size_t i = 0; writer->chunks && i < writer->plan.leaf_count; i++)
        needle__out_chunk_release(&writer->chunks[i]);
    needle__small_groups_release(&writer->small_groups);
    needle__upload_close(writer->placer.upload);
    needle__mapper_close(writer->placer.mapper);
    needle__placer_release(&writer->placer);
    needle__column_release(&writer->held);
    needle__column_release(&writer->carried);
    needle__buf_release(&writer->ends);
    needle__buf_release(&writer->map);
    free(writer->footer.groups);
    needle__arena_release(&writer->arena);
    free(writer);
}

uint64_t needle__file_writer_bytes(const needle__file_writer *writer)
{
    return writer->placer.groups > 0 ? writer->placer.size : 0;
}

static needle_status find_keys(needle__file_writer *w, needle_error *err)
{
    const needle__column *parts[NEEDLE__MAX_KEY_PARTS];
    size_t count = w->opts.key_count;
    for (size_t i = 0; i < count; i++)
        parts[i] = needle__column_at(&w->held, &w->opts.sorted_by[i]);
    w->ends.size = 0;
    for (uint32_t row = 0; row < w->held.length;) {
        row = (uint32_t)(count ? needle__key_next_change(parts, count, row) : w->held.length);
        needle__buf_append(&w->ends, &row, sizeof row);
    }
    w->rows = (needle__out_rows){.batch = &w->held,
                                 .ends = (const uint32_t *)(void *)w->ends.data,
                                 .end_count = w->ends.size / sizeof(uint32_t),
                                 .layout = &w->opts.layout,
                                 .allow_split = w->opts.allow_split,
                                 .keep_plain = w->opts.map};
    return needle__buf_status(&w->ends, err);
}

/* A key that may go on in the next batch waits for the next row group, unless it fills this one alone. */
static needle_status carry_last_key(needle__file_writer *w, needle_error *err)
{
    if (w->rows.end_count < 2)
        return NEEDLE_OK;
    size_t first = w->rows.ends[--w->rows.end_count - 1];
    NEEDLE__TRY(needle__column_append_slice(&w->carried, &w->held, first, w->held.length - first, err));
    needle__column_truncate(&w->held, first);
    return NEEDLE_OK;
}

/* Interleaved pages end in the same rows in every column, so small keys are joined here. */
static void join_small_keys(needle__file_writer *w)
{
    uint32_t *ends = (uint32_t *)(void *)w->ends.data;
    size_t row_bytes = needle__column_bytes(&w->held) / w->held.length + 1, count = 0, start = 0;
    size_t shared = NEEDLE__MIN(2 * NEEDLE__SHARED_BYTES / row_bytes, NEEDLE__SHARED_ROWS / 2);
    for (size_t i = 0; i < w->rows.end_count; i++) {
        if (i + 1 == w->rows.end_count || ends[i] - start >= shared || ends[i + 1] - start > 2 * shared)
            start = ends[count++] = ends[i];
    }
    w->rows.end_count = count;
}

static needle_status encode_leaf(void *context, size_t leaf, size_t worker, needle_error *err)
{
    needle__file_writer *w = context;
    NEEDLE__TRY(needle__control_check(w->opts.control, err));
    return needle__out_chunk_encode(&w->rows, &w->plan.leaves[leaf], &w->workers[worker], &w->chunks[leaf],
                                    err);
}

static needle_status write_indexes(needle__file_writer *w, needle_error *err)
{
    size_t first = w->indexed_groups;
    w->indexed_groups = w->footer.group_count;
    if (first == w->indexed_groups)
        return NEEDLE_OK;
    return needle__place_indexes(&w->placer, w->footer.groups + first, w->indexed_groups - first, err);
}

static needle_status place_group(needle__file_writer *w, const needle__out_chunk *chunks, size_t rows,
                                 needle_error *err)
{
    needle__out_column *columns = needle__arena_alloc(&w->arena, w->plan.leaf_count, sizeof *columns);
    if (!columns || !NEEDLE__GROW(w->footer.groups, w->group_capacity, w->footer.group_count + 1))
        return needle__no_memory(err);
    needle__out_group *group = &w->footer.groups[w->footer.group_count++];
    *group = (needle__out_group){.rows = rows, .columns = columns};
    NEEDLE__TRY(needle__place_group(&w->placer, chunks, group, err));
    if (w->placer.column_indexes.size + w->placer.offset_indexes.size > w->opts.memory_bytes / INDEX_SHARE)
        NEEDLE__TRY(write_indexes(w, err));
    return NEEDLE_OK;
}

static needle_status write_large_group(needle__file_writer *w, bool last, needle_error *err)
{
    if (!last && w->opts.layout.events == NEEDLE__EVENTS_FLAT) /* otherwise each row is a whole key */
        NEEDLE__TRY(carry_last_key(w, err));
    if (w->opts.layout.interleaved)
        join_small_keys(w);
    size_t threads = needle__column_bytes(&w->held) < PARALLEL_BYTES ? 1 : w->opts.threads;
    NEEDLE__TRY(needle__parallel(w->plan.leaf_count, threads, encode_leaf, w, err));
    return place_group(w, w->chunks, w->held.length, err);
}

static needle_status write_small_groups(needle__file_writer *w, bool last, needle_error *err)
{
    size_t written = 0;
    NEEDLE__TRY(needle__small_groups_encode(&w->small_groups, &w->rows, last, err));
    for (size_t i = 0; i < w->small_groups.count; i++) {
        const needle__small_group *group = &w->small_groups.items[i];
        NEEDLE__TRY(place_group(w, group->chunks, group->rows, err));
        written += group->rows;
    }
    return needle__column_append_slice(&w->carried, &w->held, written, w->held.length - written, err);
}

/* Writes the first of the held rows, or all of them. `last` tells that no more rows will come. */
static needle_status write_held(needle__file_writer *w, bool last, needle_error *err)
{
    NEEDLE__TRY(find_keys(w, err));
    if (w->opts.layout.group_bytes > 0)
        NEEDLE__TRY(write_small_groups(w, last, err));
    else
        NEEDLE__TRY(write_large_group(w, last, err));
    needle__column_clear(&w->held);
    NEEDLE__TRY(needle__column_append_slice(&w->held, &w->carried, 0, w->carried.length, err));
    needle__column_clear(&w->carried);
    return NEEDLE_OK;
}

static needle_status add_rows(needle__file_writer *w, const needle__column *batch, needle_error *err)
{
    size_t row_bytes = needle__column_bytes(batch) / NEEDLE__MAX(batch->length, 1) + w->row_overhead;
    for (size_t first = 0; first < batch->length;) {
        size_t used = needle__column_bytes(&w->held) + w->held.length * w->row_overhead;
        if (w->held.length > 0 && (used >= w->group_bytes || w->held.length >= w->opts.row_group_rows)) {
            NEEDLE__TRY(write_held(w, false, err));
            continue;
        }
        size_t room = (w->group_bytes - NEEDLE__MIN(used, w->group_bytes)) / row_bytes + 1;
        size_t count =
            NEEDLE__MIN(NEEDLE__MIN(room, batch->length - first), w->opts.row_group_rows - w->held.length);
        NEEDLE__TRY(needle__column_append_slice(&w->held, batch, first, count, err));
        first += count;
    }
    return NEEDLE_OK;
}

needle_status needle__file_writer_add(needle__file_writer *writer, const needle__column *batch,
                                      needle_error *err)
{
    return name_file(writer->uri, add_rows(writer, batch, err), err);
}

needle_status needle__file_writer_add_entry(needle__file_writer *writer, const char *name, const char *value,
                                            needle_error *err)
{
    const char **entry = writer->footer.metadata + 2 * writer->footer.metadata_count++;
    entry[0] = needle__arena_text(&writer->arena, name);
    entry[1] = needle__arena_text(&writer->arena, value);
    return entry[0] && entry[1] ? NEEDLE_OK : needle__no_memory(err);
}

/* docs/layouts.md describes this entry. */
static needle_status add_layout_entry(needle__file_writer *w, needle_error *err)
{
    needle__buf json = {0};
    needle__json_open(&json, NULL, '{');
    needle__json_int(&json, "version", NEEDLE__LAYOUT_VERSION);
    needle__json_text(&json, "mode", w->opts.layout.name);
    needle__json_open(&json, "key_columns", '[');
    for (size_t i = 0; i < w->opts.key_count; i++)
        needle__json_text(&json, NULL, w->plan.leaves[w->footer.sorted_by[i]].path);
    needle__json_close(&json, ']');
    if (w->opts.layout.interleaved) {
        needle__json_open(&json, "copies", '[');
        for (size_t i = 0; i < w->footer.group_count; i++)
            needle__buf_printf(&json, "%s\"%llu\"", i ? "," : "",
                               (unsigned long long)w->footer.groups[i].copies);
        needle__json_close(&json, ']');
    }
    needle__json_close(&json, '}');
    const char *value = needle__buf_string(&json);
    needle_status st = needle__buf_status(&json, err);
    if (st == NEEDLE_OK)
        st = needle__file_writer_add_entry(w, NEEDLE__LAYOUT_ENTRY, value, err);
    needle__buf_release(&json);
    return st;
}

static needle_status write_footer(needle__file_writer *w, needle_error *err)
{
    needle__buf *out = &w->placer.header;
    if (w->opts.layout.keyed)
        NEEDLE__TRY(add_layout_entry(w, err));
    out->size = 0;
    needle__emit_footer(&w->placer.emitter, &w->footer);
    needle__emitter_drain(&w->placer.emitter, out);
    if (out->size > NEEDLE__MAX_FOOTER_BYTES)
        return needle__fail(err, NEEDLE_ELIMIT, "its footer would take %zu bytes; write fewer row groups",
                            out->size);
    uint32_t size = (uint32_t)out->size;
    needle__buf_append(out, &size, sizeof size);
    needle__buf_text(out, "PAR1");
    NEEDLE__TRY(needle__buf_status(out, err));
    NEEDLE__TRY(needle__place_bytes(&w->placer, out->data, out->size, err));
    return needle__place_flush(&w->placer, err);
}

static needle_status finish(needle__file_writer *w, needle__file_summary *out, needle_error *err)
{
    while (w->held.length > 0)
        NEEDLE__TRY(write_held(w, true, err));
    NEEDLE__TRY(write_indexes(w, err));
    NEEDLE__TRY(w->opts.no_footer ? needle__place_flush(&w->placer, err) : write_footer(w, err));
    if (w->placer.mapper)
        NEEDLE__TRY(
            needle__mapper_finish(w->placer.mapper, XXH3_64bits_digest(w->placer.checksum), &w->map, err));
    *out = (needle__file_summary){.file = {.uri = w->uri,
                                           .rows = w->placer.rows,
                                           .schema = w->schema,
                                           .map = needle__buf_bytes(&w->map)},
                                  .row_groups = w->placer.groups,
                                  .pages = w->placer.pages,
                                  .frames = w->placer.frames};
    return w->opts.output ? NEEDLE_OK : needle__upload_commit(w->placer.upload, &out->file.identity, err);
}

needle_status needle__file_writer_finish(needle__file_writer *writer, needle__file_summary *out,
                                         needle_error *err)
{
    return name_file(writer->uri, finish(writer, out, err), err);
}
