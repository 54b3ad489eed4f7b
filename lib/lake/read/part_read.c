#include "lake/read/part_read.h"

#include "lake/read/part_hits.h"
#include "query/stages.h"

static needle_status read_parts(needle_query *q, const needle__pinned *pinned, const needle__search *search,
                                const needle__part_read_options *opts, needle_error *err)
{
    needle__part_hits *reading;
    NEEDLE__TRY(needle__part_hits_new(q, pinned->lake, &reading, err));
    q->provider.cache = opts->serves ? q->provider.cache : NULL;
    reading->serves = opts->serves;
    q->provider.memory_bytes = opts->memory_bytes;
    q->control = opts->control ? *opts->control : q->control;
    reading->access = (needle__access){
        .pinned = {.lake = needle__lake_retain(pinned->lake),
                   .table = needle__table_retain(pinned->table),
                   .seq = pinned->seq},
        .schema = opts->columns && !pinned->table->view ? pinned->table->schema : pinned->table->stored,
        .packing_key = -1,
        .lookup_key = -1,
        .time = -1,
    };
    NEEDLE__TRY(needle__part_hits_describe(q, reading, err));
    reading->table.recompute = !opts->columns;
    NEEDLE__TRY(needle__query_prepare(q, NULL, NULL, 0, err));
    if (!opts->hit)
        return needle__part_hits_find(q, reading, search, err);
    q->answers->hits =
        (needle__hits){.items = needle__arena_copy(&q->arena, opts->hit, sizeof *opts->hit), .count = 1};
    return q->answers->hits.items ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__part_read_open(const needle__pinned *pinned, needle__live_part *const *parts,
                                     size_t count, const needle__part_read_options *opts,
                                     needle__batches *out, needle_error *err)
{
    needle_query_options options = {
        .struct_size = sizeof options, .columns = opts->columns, .column_count = opts->column_count};
    needle__search search = {.parts = parts,
                             .part_count = count,
                             .packing_key = opts->packing_key,
                             .lookup_key = opts->lookup_key};
    needle_query *q;
    *out = (needle__batches){0};
    NEEDLE__TRY(needle__query_new(&options, &q, err));
    NEEDLE__TRY(needle__query_launch(q, read_parts(q, pinned, &search, opts, &q->failure), &q, err));
    *out = needle__query_batches(q);
    return NEEDLE_OK;
}
