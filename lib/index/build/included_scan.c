#include "index/build/included_scan.h"

#include "base/memory.h"
#include "base/system.h"
#include "index/build/file_indexer.h"
#include "index/build/included_builder.h"

typedef struct {
    const needle__update *update;
    needle_store *store;
    needle__fragment *fragment;
    const needle__mark *marks;
    needle__included_builder *builder;
    pthread_mutex_t lock; /* guards `done` */
    uint64_t done;
} lake_source;

typedef struct {
    const needle__forgotten *forgotten;
    needle__included_feeder *feeder;
    uint32_t file;
    needle__row_ranges deleted;
    uint64_t batch_start; /* the file's row at which the batch starts */
} file_rows;

static needle_status choose_rows(void *context, needle__bytes key, needle__row_range row_range, bool *stop,
                                 needle_error *err)
{
    (void)stop;
    const file_rows *f = context;
    if (f->forgotten->count > 0 && needle__forgotten_find(f->forgotten, key))
        return NEEDLE_OK;
    needle__included_rows chosen = {.hash = needle__included_hash(key), .file = f->file};
    uint64_t first = row_range.first, end = first + row_range.count;
    for (size_t at = f->deleted.count > 0 ? needle__row_ranges_seek(f->deleted, first) : 0; first < end;
         at++) {
        needle__row_range gone = at < f->deleted.count ? f->deleted.items[at] : (needle__row_range){end, 0};
        if (gone.first > first) {
            chosen.rows = (needle__row_range){first, NEEDLE__MIN(gone.first, end) - first};
            chosen.first = first - f->batch_start;
            NEEDLE__TRY(needle__included_feeder_choose(f->feeder, chosen, err));
        }
        first = gone.first + gone.count;
    }
    return NEEDLE_OK;
}

static needle_status add_batch(void *context, const needle__column *batch, needle_error *err)
{
    file_rows *f = context;
    f->batch_start += batch->length;
    return needle__included_feeder_add(f->feeder, batch, err);
}

static needle_status read_file(const lake_source *source, uint64_t number, needle_error *err)
{
    const needle__update *u = source->update;
    needle__file_entry entry;
    const needle__schema *schema;
    NEEDLE__TRY(needle__fragment_file(source->fragment, number, &entry, &u->job.control, err));
    if (entry.record->flags & NEEDLE__FILE_SKIPPED || entry.record->rows == 0)
        return NEEDLE_OK;
    NEEDLE__TRY(
        needle__fragment_schema(source->fragment, entry.record->schema, &schema, &u->job.control, err));
    file_rows rows = {&u->rules.forgotten, NULL, (uint32_t)number, source->marks[number].deleted, 0};
    NEEDLE__TRY(needle__included_feeder_open(source->builder, &schema->root, &rows.feeder, err));
    if (!rows.feeder)
        return NEEDLE_OK;
    needle_status st = needle__file_indexer_included(&u->rules, source->store, source->fragment, number,
                                                     choose_rows, add_batch, &rows, &u->job.control, err);
    needle__included_feeder_close(rows.feeder);
    return st;
}

static needle_status feed_file(void *context, size_t number, size_t worker, needle_error *err)
{
    (void)worker;
    lake_source *source = context;
    NEEDLE__TRY(read_file(source, number, err));
    pthread_mutex_lock(&source->lock);
    needle__control_progress(&source->update->job.control, "include", ++source->done,
                             source->fragment->file_count);
    pthread_mutex_unlock(&source->lock);
    return NEEDLE_OK;
}

static needle_status feed_files(void *context, needle__included_builder *builder, needle_error *err)
{
    lake_source *source = context;
    source->builder = builder;
    source->done = 0;
    return needle__parallel(source->fragment->file_count, source->update->job.threads, feed_file, source,
                            err);
}

needle_status needle__included_scan(needle__update *u, needle_store *store, needle__fragment *fragment,
                                    const needle__mark *marks, needle_error *err)
{
    lake_source lake = {u, store, fragment, marks, .lock = PTHREAD_MUTEX_INITIALIZER};
    needle__included_source source = {feed_files, &lake, 0};
    for (uint64_t number = 0; number < fragment->file_count; number++) {
        needle__file_entry entry;
        NEEDLE__TRY(needle__fragment_file(fragment, number, &entry, &u->job.control, err));
        source.rows += entry.record->rows;
    }
    return needle__included_build(u, &source, err);
}
