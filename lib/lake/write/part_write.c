#include "lake/write/part_write.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/system.h"
#include "catalog/intents.h"
#include "index/build/fragment_builder.h"
#include "index/build/row_indexer.h"
#include "lake/state/part_stats.h"
#include "lake/state/sidecar.h"
#include "lake/write/writer_id.h"
#include "parquet/map/map.h"
#include "parquet/write/file_writer.h"

enum { SMALLEST_BUDGET = 4 << 20, DISCARD_MS = 10000 };

struct needle__part_writer {
    needle__part_write_options options;
    needle__arena arena;
    needle__row_order order;
    size_t packing, lookup; /* positions in `stored` */
    needle__settings settings;
    needle__indexing_rules indexing_rules;
    needle__job job;
    needle__writer_id id;

    needle__part *parts; /* the last is being written while `file` is set */
    size_t part_count, part_capacity;
    size_t finished; /* parts of which no upload can still be on its way */
    needle__file_writer *file;
    needle__builder *builder;
    needle__row_indexer *row_indexer;
    needle__part_stats stats;
};

static size_t stored_position(const needle__table_def *table, size_t column)
{
    return (size_t)needle__field_pair(&table->stored, &table->schema.children[column], NEEDLE__BY_ID);
}

needle_status needle__part_write_order(const needle__table_def *table, needle__arena *arena,
                                       needle__row_order *out, needle_error *err)
{
    needle__path *paths = needle__arena_alloc(arena, 2 + table->sort_key_count, sizeof *paths);
    if (!paths)
        return needle__no_memory(err);
    *out = (needle__row_order){paths, 0};
    const size_t keys[] = {table->packing_key, table->lookup_key};
    for (size_t i = 0; i < 2 + table->sort_key_count; i++) {
        size_t column = stored_position(table, i < 2 ? keys[i] : table->sort_key[i - 2]);
        bool repeated = false;
        for (size_t k = 0; k < out->count; k++)
            repeated |= paths[k].steps[0] == column;
        if (!repeated)
            paths[out->count++] = (needle__path){&table->stored.children[column], 1, {(uint32_t)column}};
    }
    return NEEDLE_OK;
}

int64_t needle__part_write_partition(const needle__table_def *table, const needle__column *times, size_t row)
{
    if (!times || table->partition_ms == 0)
        return 0;
    if (needle__column_is_null(times, row))
        return NEEDLE__NULL_PARTITION;
    int64_t ms = NEEDLE__MAX(needle__part_stats_time_ms(times, row), INT64_MIN + table->partition_ms),
            inside = ms % table->partition_ms;
    return ms - inside - (inside < 0 ? table->partition_ms : 0);
}

const needle__column *needle__part_write_times(const needle__table_def *table, const needle__column *batch)
{
    return table->time >= 0 ? &batch->children[stored_position(table, (size_t)table->time)] : NULL;
}

/* sidecar.h says which postings a sidecar has. */
static needle_status choose_postings(needle__part_writer *w, needle_error *err)
{
    const needle__table_def *table = w->options.table;
    bool paired = w->packing != w->lookup;
    const char *keys[] = {table->stored.children[w->packing].name, table->stored.children[w->lookup].name};
    const char *dimensions[NEEDLE__MAX_DIMENSIONS] = {"\x1f"}; /* keeps a place for the packing key */
    for (size_t i = 0; i < table->dimension_count; i++)
        dimensions[paired + i] = table->dimensions[i].text;
    needle_index_spec spec = {.struct_size = sizeof spec,
                              .key_columns = keys,
                              .key_column_count = 1 + paired,
                              .time_column =
                                  table->time >= 0 ? table->schema.children[table->time].name : NULL,
                              .dimensions = dimensions,
                              .dimension_count = paired + table->dimension_count};
    NEEDLE__TRY(needle__settings_parse(&w->arena, &spec, &w->settings, err));
    w->settings.has_leading_parts = false;
    needle__indexed_column *first = &w->settings.columns[needle__settings_dimension(&w->settings, 0)];
    if (paired) {
        *first = w->settings.columns[0];
        first->role = NEEDLE__ROLE_DIMENSION;
    }
    for (size_t i = 0; i < table->dimension_count; i++)
        first[paired + i].table = needle__sidecar_table(&table->dimensions[i]);
    return NEEDLE_OK;
}

static needle_status set_up(needle__part_writer *w, needle_error *err)
{
    const needle__table_def *table = w->options.table;
    w->packing = stored_position(table, table->packing_key);
    w->lookup = stored_position(table, table->lookup_key);
    NEEDLE__TRY(needle__part_write_order(table, &w->arena, &w->order, err));

    NEEDLE__TRY(choose_postings(w, err));
    NEEDLE__TRY(needle__writer_id_make(&w->id, err));
    w->indexing_rules.settings = &w->settings;
    w->options.memory_bytes = NEEDLE__MAX(w->options.memory_bytes, SMALLEST_BUDGET);
    w->options.threads = w->options.threads ? w->options.threads : needle__core_count();
    w->job = (needle__job){
        .store = w->options.lake->store, .memory_bytes = w->options.memory_bytes / 4, .threads = 1};
    if (w->options.control)
        w->job.control = *w->options.control;
    return NEEDLE_OK;
}

needle_status needle__part_writer_open(const needle__part_write_options *opts, needle__part_writer **out,
                                       needle_error *err)
{
    needle__part_writer *w = needle__calloc(1, sizeof *w);
    *out = NULL;
    if (!w)
        return needle__no_memory(err);
    w->options = *opts;
    needle_status st = set_up(w, err);
    if (st == NEEDLE_OK)
        *out = w;
    else
        needle__part_writer_close(w, false);
    return st;
}

static needle_status open_file(needle__part_writer *w, const char *name, needle_error *err)
{
    needle__file_options options = {
        .store = w->job.store,
        .control = &w->job.control,
        .schema = &w->options.table->stored,
        .sorted_by = w->order.paths,
        .sorted_count = w->order.count,
        .key_count = w->settings.spec.key_column_count,
        .memory_bytes = w->options.memory_bytes - w->job.memory_bytes,
        .threads = w->options.threads,
        .row_group_rows = NEEDLE__SPAN_ROWS,
        .map = true,
        .cache = true,
        .for_iceberg = true,
    };
    bool local = needle__uri_is_local(needle__catalog_store(w->options.lake->catalog));
    NEEDLE__TRY(needle__layout_choose(local ? "zstd-frames" : "row-groups", true, &options.layout, err));
    NEEDLE__TRY(needle__compressor_choose("zstd", 0, &options.compressor, err));
    char *uri = needle__lake_uri(w->options.lake, name, NEEDLE__PART_DATA);
    needle_status st = uri ? needle__file_writer_open(uri, &options, &w->file, err) : needle__no_memory(err);
    free(uri);
    return st;
}

static needle_status begin_part(needle__part_writer *w, int64_t partition, needle_error *err)
{
    const needle__table_def *table = w->options.table;
    uint64_t random[3];
    char name[64];
    NEEDLE__TRY(needle__random(random, sizeof random, err));
    (void)snprintf(name, sizeof name, "t%" PRId64 "/%016" PRIx64 "%016" PRIx64, table->id, random[0],
                   random[1]);
    needle__part part = {.table_id = table->id,
                         .name = needle__arena_text(&w->arena, name),
                         .partition = partition,
                         .level = w->options.level,
                         .sidecar_id = random[2],
                         .last_column_id = needle__table_last_dimension_id(table),
                         .column_count = (uint32_t)table->stored.child_count};
    for (size_t i = 0; i < table->stored.child_count; i++)
        part.last_column_id = NEEDLE__MAX(part.last_column_id, table->stored.children[i].id);
    if (!part.name || !NEEDLE__GROW(w->parts, w->part_capacity, w->part_count + 1))
        return needle__no_memory(err);
    part.run_position = w->part_count;
    needle__intent intent = {part.name, table->id, w->options.base_seq, w->id.text};
    NEEDLE__TRY(needle__intent_record(w->options.lake->catalog, &intent, &w->job.control, err));
    w->parts[w->part_count++] = part;

    NEEDLE__TRY(open_file(w, part.name, err));
    NEEDLE__TRY(needle__builder_open(&w->job, &w->indexing_rules, 1, &w->builder, err));
    return needle__row_indexer_open(w->builder, 0, &table->stored, NULL, 0, (needle__row_ranges){0}, 0,
                                    &w->row_indexer, err);
}

needle_status needle__part_writer_add(needle__part_writer *w, int64_t partition, const needle__column *batch,
                                      needle_error *err)
{
    const needle__column *packing = &batch->children[w->packing], *lookup = &batch->children[w->lookup];
    if (batch->length == 0)
        return NEEDLE_OK;
    if (packing->null_count > 0 || lookup->null_count > 0)
        return needle__fail(err, NEEDLE_EINVAL, "the key column \"%s\" holds a null",
                            (packing->null_count ? packing : lookup)->field->name);
    if (w->file && w->parts[w->part_count - 1].partition != partition)
        NEEDLE__TRY(needle__part_writer_cut(w, err));
    if (!w->file)
        NEEDLE__TRY(begin_part(w, partition, err));
    NEEDLE__TRY(needle__part_stats_add(&w->stats, packing, lookup == packing ? NULL : lookup,
                                       needle__part_write_times(w->options.table, batch), err));
    NEEDLE__TRY(needle__row_indexer_add(w->row_indexer, batch, err));
    return needle__file_writer_add(w->file, batch, err);
}

uint64_t needle__part_writer_bytes(const needle__part_writer *w)
{
    return w->file ? needle__file_writer_bytes(w->file) : 0;
}

static needle_status write_sidecar(needle__part_writer *w, needle__part *part, needle_error *err)
{
    needle__object_writer object = {0};
    char *uri = needle__lake_uri(w->options.lake, part->name, NEEDLE__PART_SIDECAR);
    needle_status st = uri ? needle__object_create(&object, w->job.store, uri, NULL, &w->job.control, err)
                           : needle__no_memory(err);
    if (st == NEEDLE_OK)
        st = needle__builder_write(w->builder, &object, &w->job.control, err);
    if (st == NEEDLE_OK)
        st = needle__object_commit(&object, part->sidecar_id, &part->sidecar_bytes, err);
    needle__object_writer_close(&object);
    free(uri);
    return st;
}

static void close_part(needle__part_writer *w)
{
    needle__row_indexer_close(w->row_indexer);
    needle__builder_close(w->builder);
    needle__file_writer_close(w->file);
    needle__part_stats_release(&w->stats);
    w->row_indexer = NULL;
    w->builder = NULL;
    w->file = NULL;
}

needle_status needle__part_writer_cut(needle__part_writer *w, needle_error *err)
{
    if (!w->file)
        return NEEDLE_OK;
    needle__part *part = &w->parts[w->part_count - 1];
    needle__file_summary written;
    NEEDLE__TRY(needle__file_writer_finish(w->file, &written, err));
    part->identity = written.file.identity;
    part->has_checksums = needle__map_has_checksums(written.file.map);
    assert(part->has_checksums);   /* or compaction would rewrite it for ever */
    written.file.uri = part->name; /* a lake may be moved */
    NEEDLE__TRY(needle__row_indexer_finish(w->row_indexer, &written.file, err));
    needle__row_indexer_close(w->row_indexer);
    w->row_indexer = NULL;
    NEEDLE__TRY(write_sidecar(w, part, err));
    NEEDLE__TRY(needle__part_stats_finish(&w->stats, &w->arena, part, err));
    close_part(w);
    w->finished++;
    assert(w->finished == w->part_count);
    return NEEDLE_OK;
}

needle_status needle__part_writer_finish(needle__part_writer *w, const needle__part **parts, size_t *count,
                                         needle_error *err)
{
    NEEDLE__TRY(needle__part_writer_cut(w, err));
    *parts = w->parts;
    *count = w->part_count;
    return NEEDLE_OK;
}

/* It has a deadline of its own, since the job's may be what ended it. Whatever cannot be removed now still
 * has its intent, by which garbage collection finds it. */
static void discard_parts(const needle__part_writer *w)
{
    needle_lake *lake = w->options.lake;
    needle__control control;
    needle_status st = needle__control_init(&control, NULL, DISCARD_MS, NULL);
    for (size_t i = 0; st == NEEDLE_OK && i < w->part_count; i++) {
        for (int object = NEEDLE__PART_DATA; st == NEEDLE_OK && object <= NEEDLE__PART_SIDECAR; object++) {
            char *uri = needle__lake_uri(lake, w->parts[i].name, (needle__part_object)object);
            st = uri ? needle__store_remove(lake->store, uri, &control, NULL) : NEEDLE_ENOMEM;
            free(uri);
        }
        if (st == NEEDLE_OK && i < w->finished)
            st = needle__intent_retract(lake->catalog, w->parts[i].name, &control, NULL);
    }
}

void needle__part_writer_close(needle__part_writer *w, bool discard)
{
    if (!w)
        return;
    close_part(w);
    if (discard)
        discard_parts(w);
    free(w->parts);
    needle__arena_release(&w->arena);
    free(w);
}
