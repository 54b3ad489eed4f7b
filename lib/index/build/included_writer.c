/* The Parquet writer sends each segment straight into the object. The segments' maps and directories wait in
 * a spill buffer, and follow the last segment. */
#include "index/build/included_writer.h"

#include <assert.h>
#include <errno.h>

#include "base/memory.h"
#include "index/build/segment_directory.h"
#include "parquet/write/file_writer.h"

enum {
    /* A segment's map and directory are made in memory, and a lookup checks or fetches a map whole. */
    SEGMENT_BYTES = 8 << 20,
    SEGMENT_ROWS = 1 << 18,
    KEY_OVERRUN = 4,        /* a segment may grow so many times larger in order to keep a key whole */
    GROUP_BYTES = 40 << 10, /* a lookup on a store fetches one row group, with one request */
    FRAME_BYTES = 4 << 10,  /* and decompresses one frame of each column */
    FRAME_ENTRIES = 512,
    PARQUET_MEMORY = 4 << 20,
    DIRECTORIES_IN_MEMORY = 1 << 20
};

static const needle__field hash_field = {.name = "needle:hash", .type = NEEDLE__UINT, .width = 4};

struct needle__included_writer {
    const needle__update *update;
    needle__ref ref;
    needle__object_writer object;
    needle_error failure; /* of the object, which the Parquet writer's output cannot report */
    needle_output output;
    needle__spill_buffer directories;
    needle__buf records, schemas;
    uint64_t schema_count;

    needle__arena arena;     /* of the run */
    needle__field schema;    /* of the run's segments; it has no children between runs */
    needle__column *columns; /* the hashes, and then borrowed columns */
    needle__column slice;
    bool has_stored_schema;

    needle__file_writer *file; /* NULL between segments */
    uint64_t file_offset;
    uint64_t column_bytes;
    needle__segment_directory directory;
};

static int take_bytes(void *context, const void *data, size_t size)
{
    needle__included_writer *w = context;
    return needle__object_write(&w->object, data, size, &w->failure) == NEEDLE_OK ? 0 : EIO;
}

/* Gives the object's own error in place of the Parquet writer's. */
static needle_status outcome(const needle__included_writer *w, needle_status st, needle_error *err)
{
    if (st == NEEDLE_OK || w->failure.status == NEEDLE_OK)
        return st;
    return needle__fail(err, w->failure.status, "%s", w->failure.message);
}

needle_status needle__included_writer_open(const needle__update *update, needle__included_writer **out,
                                           needle_error *err)
{
    needle__included_writer *w = *out = needle__calloc(1, sizeof *w);
    if (!w)
        return needle__no_memory(err);
    w->update = update;
    w->output = (needle_output){.struct_size = sizeof w->output, .write = take_bytes, .context = w};
    w->directories = (needle__spill_buffer){.folder = update->job.spill, .limit = DIRECTORIES_IN_MEMORY};
    needle_status st =
        needle__update_create(update, NEEDLE__REF_INCLUDED, &w->ref, &w->object, &update->job.control, err);
    if (st == NEEDLE_OK)
        st = needle__object_begin(&w->object, NEEDLE__SECTION_INCLUDED_ROWS, 0, err);
    if (st != NEEDLE_OK) {
        needle__included_writer_close(w);
        *out = NULL;
    }
    return st;
}

static void release_run(needle__included_writer *w)
{
    if (w->columns)
        needle__column_release(&w->columns[0]);
    needle__column_release(&w->slice);
    needle__arena_release(&w->arena);
    w->columns = NULL;
    w->schema = (needle__field){0};
    w->has_stored_schema = false;
}

void needle__included_writer_close(needle__included_writer *w)
{
    if (!w)
        return;
    needle__file_writer_close(w->file);
    needle__segment_directory_release(&w->directory);
    release_run(w);
    needle__object_writer_close(&w->object);
    needle__spill_buffer_release(&w->directories);
    needle__buf_release(&w->records);
    needle__buf_release(&w->schemas);
    free(w);
}

static needle_status start_run(needle__included_writer *w, const needle__field *root, needle_error *err)
{
    size_t count = root->child_count - NEEDLE__INCLUDED_EXTRAS;
    needle__field *fields = needle__arena_alloc(&w->arena, 1 + count, sizeof *fields);
    w->columns = needle__arena_alloc(&w->arena, 1 + count, sizeof *w->columns);
    if (!fields || !w->columns)
        return needle__no_memory(err);
    fields[0] = hash_field;
    memcpy(fields + 1, root->children, count * sizeof *fields);
    w->schema =
        (needle__field){.name = "", .type = NEEDLE__STRUCT, .child_count = 1 + count, .children = fields};
    NEEDLE__TRY(needle__column_init(&w->columns[0], &fields[0], err));
    return needle__column_init(&w->slice, root, err);
}

/* The hash is the writer's key, so that a key's rows share a row group and a frame where they can. */
static needle_status start_segment(needle__included_writer *w, needle_error *err)
{
    needle__path key = {.field = w->schema.children, .depth = 1};
    needle__file_options options = {.output = &w->output,
                                    .control = &w->update->job.control,
                                    .schema = &w->schema,
                                    .sorted_by = &key,
                                    .sorted_count = 1,
                                    .key_count = 1,
                                    .memory_bytes = PARQUET_MEMORY,
                                    .threads = 1,
                                    .map = true,
                                    .no_footer = true};
    NEEDLE__TRY(needle__compressor_choose("zstd", 0, &options.compressor, err));
    NEEDLE__TRY(needle__layout_choose("row-groups", true, &options.layout, err));
    options.layout.group_bytes = GROUP_BYTES;
    options.layout.chunk_bytes = 0;
    options.layout.frame_bytes = FRAME_BYTES;
    options.layout.frame_entries = FRAME_ENTRIES;
    w->file_offset = w->object.offset;
    w->column_bytes = 0;
    return needle__file_writer_open("the included columns", &options, &w->file, err);
}

/* Makes the offsets of a map count from the start of the object. */
static needle_status shift_pages(needle__bytes map, size_t leaf_count, uint64_t distance, needle_error *err)
{
    for (size_t leaf = 0; leaf < leaf_count; leaf++) {
        needle__leaf_map pages;
        NEEDLE__TRY(needle__map_leaf(map, leaf, &pages, err));
        for (size_t i = 0; i < pages.page_count; i++)
            ((needle__page *)pages.pages)[i].offset += distance;
        for (size_t i = 0; leaf == 0 && i < pages.dictionary_count; i++)
            ((needle__page *)pages.dictionaries)[i].offset += distance;
    }
    return NEEDLE_OK;
}

static needle_status keep_span(needle__included_writer *w, needle__bytes bytes, needle__span *span,
                               needle_error *err)
{
    static const uint8_t zeros[8];
    *span = (needle__span){needle__spill_buffer_size(&w->directories), bytes.left};
    NEEDLE__TRY(needle__spill_buffer_append(&w->directories, bytes.next, bytes.left, err));
    return needle__spill_buffer_append(&w->directories, zeros, (0 - bytes.left) % sizeof zeros, err);
}

static void keep_schema(needle__included_writer *w, const needle__schema *schema)
{
    needle__buf stored = {0};
    needle__schema_encode(schema, &stored);
    needle__buf_sized(&w->schemas, stored.data, stored.size);
    w->schemas.failed |= stored.failed;
    needle__buf_release(&stored);
    w->schema_count++;
    w->has_stored_schema = true;
}

static needle_status end_segment(needle__included_writer *w, needle_error *err)
{
    needle__file_summary summary;
    NEEDLE__TRY(needle__file_writer_finish(w->file, &summary, err));
    const needle__mapped_file *file = &summary.file;
    if (!w->has_stored_schema)
        keep_schema(w, file->schema);
    needle__segment_record record = {.column_bytes = w->column_bytes, .schema = w->schema_count - 1};
    NEEDLE__TRY(shift_pages(file->map, file->schema->leaf_count, w->file_offset, err));
    NEEDLE__TRY(needle__segment_directory_finish(&w->directory, &record, err));
    assert(record.rows == file->rows);
    NEEDLE__TRY(keep_span(w, file->map, &record.map, err));
    NEEDLE__TRY(keep_span(w, needle__buf_bytes(&w->directory.buckets), &record.buckets, err));
    NEEDLE__TRY(keep_span(w, needle__buf_bytes(&w->directory.entries), &record.entries, err));
    needle__buf_append(&w->records, &record, sizeof record);
    needle__segment_directory_release(&w->directory);
    needle__file_writer_close(w->file);
    w->file = NULL;
    return NEEDLE_OK;
}

static const uint64_t *extra_column(const needle__column *batch, size_t which)
{
    size_t position = batch->field->child_count - NEEDLE__INCLUDED_EXTRAS + which;
    return (const uint64_t *)(const void *)batch->children[position].data.data;
}

static needle_status write_rows(needle__included_writer *w, const needle__column *batch, needle_error *err)
{
    if (!w->file)
        NEEDLE__TRY(start_segment(w, err));
    const uint64_t *orders = extra_column(batch, NEEDLE__INCLUDED_ORDER);
    const uint64_t *rows = extra_column(batch, NEEDLE__INCLUDED_ROW);
    needle__column_clear(&w->columns[0]);
    uint32_t *hashes = (uint32_t *)(void *)needle__buf_extend(&w->columns[0].data, batch->length * 4);
    if (!hashes)
        return needle__no_memory(err);
    for (size_t i = 0; i < batch->length; i++) {
        hashes[i] = (uint32_t)(orders[i] >> 32);
        needle__segment_directory_add(&w->directory, hashes[i], (uint32_t)orders[i], rows[i]);
    }
    NEEDLE__TRY(needle__column_commit(&w->columns[0], NULL, batch->length, err));
    memcpy(w->columns + 1, batch->children, (w->schema.child_count - 1) * sizeof *w->columns);
    needle__column view = {.field = &w->schema, .length = batch->length, .children = w->columns};
    w->column_bytes += needle__column_bytes(&view);
    return needle__file_writer_add(w->file, &view, err);
}

static needle_status write_slice(needle__included_writer *w, const needle__column *batch, size_t first,
                                 size_t end, needle_error *err)
{
    if (first == end)
        return NEEDLE_OK;
    if (end - first == batch->length)
        return write_rows(w, batch, err);
    needle__column_clear(&w->slice);
    NEEDLE__TRY(needle__column_append_slice(&w->slice, batch, first, end - first, err));
    return write_rows(w, &w->slice, err);
}

static bool has_grown_to(const needle__included_writer *w, uint64_t times)
{
    return w->file && (w->directory.rows >= times * SEGMENT_ROWS ||
                       needle__file_writer_bytes(w->file) >= times * SEGMENT_BYTES);
}

/* The first row of the batch that belongs in the next segment, or else the batch's length. The rows that a
 * key has in one file are a hit, and must lie in one segment. */
static size_t find_segment_end(const needle__included_writer *w, const needle__column *batch)
{
    if (!has_grown_to(w, 1))
        return batch->length;
    const uint64_t *orders = extra_column(batch, NEEDLE__INCLUDED_ORDER);
    bool between_files = has_grown_to(w, KEY_OVERRUN);
    size_t row = 0;
    while (row < batch->length && orders[row] >> 32 == w->directory.hash &&
           (!between_files || (uint32_t)orders[row] == w->directory.file))
        row++;
    return row;
}

static needle_status add(needle__included_writer *w, const needle__column *batch, needle_error *err)
{
    if (!w->schema.children)
        NEEDLE__TRY(start_run(w, batch->field, err));
    size_t end = find_segment_end(w, batch);
    NEEDLE__TRY(write_slice(w, batch, 0, end, err));
    if (end < batch->length)
        NEEDLE__TRY(end_segment(w, err));
    return write_slice(w, batch, end, batch->length, err);
}

needle_status needle__included_writer_add(needle__included_writer *w, const needle__column *batch,
                                          needle_error *err)
{
    return outcome(w, add(w, batch, err), err);
}

needle_status needle__included_writer_end_run(needle__included_writer *w, needle_error *err)
{
    if (w->file)
        NEEDLE__TRY(outcome(w, end_segment(w, err), err));
    release_run(w);
    return NEEDLE_OK;
}

needle_status needle__included_writer_finish(needle__included_writer *w, needle__ref *ref, needle_error *err)
{
    static const uint8_t slack[NEEDLE__BUF_SLACK]; /* which decoders may read past the last page */
    needle__object_writer *object = &w->object;
    assert(!w->file);
    NEEDLE__TRY(needle__object_write(object, slack, sizeof slack, err));
    NEEDLE__TRY(needle__object_end(object, 0, err));
    NEEDLE__TRY(needle__object_begin(object, NEEDLE__SECTION_INCLUDED_DIRECTORIES, 0, err));
    NEEDLE__TRY(needle__object_write_spilled(object, &w->directories, err));
    NEEDLE__TRY(needle__object_end(object, 0, err));
    NEEDLE__TRY(needle__object_add(object, NEEDLE__SECTION_SEGMENTS, 0, &w->records,
                                   w->records.size / sizeof(needle__segment_record), err));
    NEEDLE__TRY(needle__object_add(object, NEEDLE__SECTION_SCHEMAS, 0, &w->schemas, w->schema_count, err));
    NEEDLE__TRY(needle__object_commit(object, w->ref.id, &w->ref.size, err));
    *ref = w->ref;
    return NEEDLE_OK;
}
