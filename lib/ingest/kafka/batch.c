#include "ingest/kafka/batch.h"

#include <pthread.h>
#include <time.h>

#include "base/memory.h"
#include "ingest/rows/dead_letters.h"
#include "lake/write/staging.h"
#include "lake/write/view_check.h"

/* Parsed rows are pending until they are staged. These limits keep the pending rows in the processor's cache.
 */
enum { MOST_PENDING_ROWS = 4096, MOST_PENDING_BYTES = 1 << 20 };
enum { BATCHES_AT_ONCE = 2, LETTERS_MEMORY_SHARE = 4 };

/* The rows that go to one table. */
typedef struct {
    needle__table_def *table;
    size_t memory_bytes;
    needle__column pending;
    size_t pending_bytes; /* the size of the events behind the pending rows */
    needle__staging *staging;
    uint64_t rows;
    const needle__part *parts;
    size_t part_count;
} table_rows;

/* Where an event came from, and its size in bytes. */
typedef struct {
    int32_t partition;
    int64_t offset;
    int64_t arrived_ms;
    size_t size;
} origin;

struct needle__kafka_batch {
    needle_consumer *consumer;
    needle__control control;
    needle__arena arena;
    needle__row_validator validator;
    needle__json_rows *parser;
    table_rows rows;
    table_rows letters;
    needle__buf held; /* if the table computes columns: the origin and the bytes of each pending event */
    needle__computed_columns letters_computed_columns;
    uint64_t bytes;
    bool writing; /* `writer` has been started, and not yet joined */
    pthread_t writer;
    needle_error written; /* the writer's outcome */
    bool maybe_committed; /* a commit may name the parts */
};

/* The caller releases *out. */
static needle_status current_table(const needle__kafka_batch *b, int64_t id, needle__table_def **out,
                                   needle_error *err)
{
    needle__pinned pinned;
    needle__lake_invalidate(b->consumer->lake);
    NEEDLE__TRY(needle__lake_pin(b->consumer->lake, b->consumer->table, 0,
                                 &(needle__part_filter){.no_parts = true}, &pinned, &b->control, err));
    *out = needle__table_retain(pinned.table);
    needle__pinned_release(&pinned);
    return (*out)->id == id ? NEEDLE_OK : needle__fail(err, NEEDLE_ECONFLICT, "the table has been made anew");
}

static needle_status set_up(needle__kafka_batch *b, int64_t table_id, needle_error *err)
{
    b->rows.memory_bytes = b->consumer->memory_bytes / BATCHES_AT_ONCE;
    b->letters.memory_bytes = b->rows.memory_bytes / LETTERS_MEMORY_SHARE;
    NEEDLE__TRY(current_table(b, table_id, &b->rows.table, err));
    const needle__table_def *guarded;
    NEEDLE__TRY(
        needle__view_check_extend(b->consumer->lake, b->rows.table, &b->arena, &guarded, &b->control, err));
    NEEDLE__TRY(needle__row_validator_init(&b->validator, guarded, NULL, b->consumer->rules, &b->arena, err));
    NEEDLE__TRY(needle__json_rows_open(&b->validator, &b->parser, err));
    return needle__column_init(&b->rows.pending, &b->rows.table->stored, err);
}

needle_status needle__kafka_batch_open(needle_consumer *consumer, int64_t table_id,
                                       const needle__control *control, needle__kafka_batch **out,
                                       needle_error *err)
{
    needle__kafka_batch *b = needle__calloc(1, sizeof *b);
    *out = NULL;
    if (!b)
        return needle__no_memory(err);
    b->consumer = consumer;
    b->control = *control;
    b->control.hooks.progress = NULL; /* calls must not overlap with the session's */
    needle_status st = set_up(b, table_id, err);
    if (st == NEEDLE_OK)
        *out = b;
    else
        needle__kafka_batch_close(b);
    return st;
}

static needle_status stage_pending(const needle__kafka_batch *b, table_rows *t, needle_error *err)
{
    needle__part_write_options options = {.lake = b->consumer->lake,
                                          .table = t->table,
                                          .memory_bytes = t->memory_bytes,
                                          .threads = b->consumer->threads,
                                          .control = &b->control};
    if (!t->staging)
        NEEDLE__TRY(needle__staging_open(&options, &t->staging, err));
    NEEDLE__TRY(needle__staging_add(t->staging, &t->pending, err));
    t->rows += t->pending.length;
    t->pending_bytes = 0;
    needle__column_clear(&t->pending);
    return NEEDLE_OK;
}

static bool is_full(const table_rows *t)
{
    return t->pending.length >= MOST_PENDING_ROWS || t->pending_bytes >= MOST_PENDING_BYTES;
}

static needle_status stage_letters(needle__kafka_batch *b, needle_error *err)
{
    table_rows *t = &b->letters;
    size_t row;
    if (t->pending.length == 0)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__computed_columns_fill_batch(&b->letters_computed_columns, t->table, &t->table->schema,
                                                    &t->pending, &row, err));
    return stage_pending(b, t, err);
}

static needle_status add_letter(needle__kafka_batch *b, const origin *from, needle__bytes event,
                                const char *reason, needle_error *err)
{
    table_rows *t = &b->letters;
    needle__dead_letter letter = {.source = b->consumer->topic,
                                  .partition = from->partition,
                                  .offset = from->offset,
                                  .arrived_ms = from->arrived_ms,
                                  .reason = reason,
                                  .event = event};
    if (!t->table) {
        NEEDLE__TRY(
            needle__dead_letters_table(b->consumer->lake, b->rows.table, &t->table, &b->control, err));
        NEEDLE__TRY(needle__column_init(&t->pending, &t->table->stored, err));
    }
    NEEDLE__TRY(needle__dead_letters_add(&t->pending, b->parser, &letter, err));
    t->pending_bytes += event.left;
    return is_full(t) ? stage_letters(b, err) : NEEDLE_OK;
}

static needle_status add_event(needle__kafka_batch *b, const origin *from, needle__bytes event,
                               needle_error *err)
{
    needle_error why;
    needle_status st = needle__json_rows_add(b->parser, event, from->arrived_ms, &b->rows.pending, &why);
    if (st == NEEDLE_EINVAL)
        return add_letter(b, from, event, why.message, err);
    return st == NEEDLE_OK ? st : needle__fail(err, st, "%s", why.message);
}

static needle_status add_held_events(needle__kafka_batch *b, needle_error *err)
{
    needle__bytes held = needle__buf_bytes(&b->held), event;
    origin from;
    while (needle__bytes_copy(&held, &from, sizeof from) &&
           needle__bytes_take(&held, from.size, &event.next)) {
        event.left = from.size;
        NEEDLE__TRY(add_event(b, &from, event, err));
    }
    return NEEDLE_OK;
}

/* Columns are computed for all pending rows at once. If that fails, the events are parsed again one by one to
 * find the bad events. */
static needle_status stage_rows(needle__kafka_batch *b, needle_error *err)
{
    table_rows *t = &b->rows;
    needle__computed_columns *computed_columns = needle__json_rows_computed_columns(b->parser);
    size_t row;
    needle_status st = needle__computed_columns_fill_batch(computed_columns, b->validator.table,
                                                           &b->validator.visible, &t->pending, &row, err);
    if (st == NEEDLE_EINVAL) {
        needle__column_clear(&t->pending);
        computed_columns->row_by_row = true;
        st = add_held_events(b, err);
        computed_columns->row_by_row = false;
        if (st == NEEDLE_OK)
            st = needle__computed_columns_fill_batch(computed_columns, b->validator.table,
                                                     &b->validator.visible, &t->pending, &row, err);
    }
    b->held.size = 0;
    t->pending_bytes = 0;
    return st == NEEDLE_OK && t->pending.length > 0 ? stage_pending(b, t, err) : st;
}

/* The exact clock is too dear to read for each event. */
static int64_t coarse_wall_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

needle_status needle__kafka_batch_add(needle__kafka_batch *b, const rd_kafka_message_t *message,
                                      needle_error *err)
{
    needle__bytes event = {message->payload ? message->payload : "", message->payload ? message->len : 0};
    origin from = {message->partition, message->offset, coarse_wall_ms(), event.left};
    table_rows *t = &b->rows;
    size_t before = t->pending.length;
    NEEDLE__TRY(message->payload ? add_event(b, &from, event, err)
                                 : add_letter(b, &from, event, "a tombstone, with no value", err));
    b->bytes += event.left;
    if (t->pending.length == before)
        return NEEDLE_OK;
    if (b->validator.table->computed_count > 0) {
        needle__buf_append(&b->held, &from, sizeof from);
        needle__buf_append(&b->held, event.next, event.left);
        NEEDLE__TRY(needle__buf_status(&b->held, err));
    }
    t->pending_bytes += event.left;
    return is_full(t) ? stage_rows(b, err) : NEEDLE_OK;
}

static needle_status write_parts(table_rows *t, needle_error *err)
{
    return t->staging ? needle__staging_finish(t->staging, &t->parts, &t->part_count, err) : NEEDLE_OK;
}

/* An event that was sent after a column was added must not be judged by the definition from before. */
static needle_status check_definition(const needle__kafka_batch *b, needle_error *err)
{
    needle__table_def *now = NULL;
    needle_status st = current_table(b, b->rows.table->id, &now, err);
    if (st == NEEDLE_OK && strcmp(now->json, b->rows.table->json) != 0)
        st = needle__fail(err, NEEDLE_ECONFLICT, "the table's definition has changed");
    needle__table_release(now);
    return st;
}

static needle_status write_all(needle__kafka_batch *b, needle_error *err)
{
    NEEDLE__TRY(check_definition(b, err));
    NEEDLE__TRY(stage_rows(b, err));
    NEEDLE__TRY(stage_letters(b, err));
    NEEDLE__TRY(write_parts(&b->rows, err));
    return write_parts(&b->letters, err);
}

static void *write_early(void *context)
{
    needle__kafka_batch *b = context;
    b->written.status = write_all(b, &b->written);
    return NULL;
}

void needle__kafka_batch_start_writing(needle__kafka_batch *b)
{
    b->writing = b->writing || pthread_create(&b->writer, NULL, write_early, b) == 0;
}

static needle_status join_writer(needle__kafka_batch *b, needle_error *err)
{
    pthread_join(b->writer, NULL);
    b->writing = false;
    if (b->written.status != NEEDLE_OK && err)
        *err = b->written;
    return b->written.status;
}

static void count_commit(const needle__kafka_batch *b)
{
    needle_consumer *c = b->consumer;
    c->rows += b->rows.rows;
    c->dead_letters += b->letters.rows;
    c->bytes += b->bytes;
    c->commits++;
    needle__input_warnings_log(&c->warnings, &b->control);
}

needle_status needle__kafka_batch_commit(needle__kafka_batch *b, const needle__source_offset *offsets,
                                         size_t count, needle_error *err)
{
    NEEDLE__TRY(b->writing ? join_writer(b, err) : write_all(b, err));
    size_t own = b->rows.part_count, all = own + b->letters.part_count;
    needle__part *parts = needle__arena_alloc(&b->arena, all + 1, sizeof *parts);
    if (!parts)
        return needle__no_memory(err);
    for (size_t i = 0; i < all; i++)
        parts[i] = i < own ? b->rows.parts[i] : b->letters.parts[i - own];

    needle__commit commit = {.kind = "ingest",
                             .table_id = b->rows.table->id,
                             .added = parts,
                             .added_count = all,
                             .offsets = offsets,
                             .offset_count = count};
    needle__commit_result result;
    needle_status st = needle__catalog_commit(b->consumer->lake->catalog, &commit, &result, &b->control, err);
    needle__lake_invalidate(b->consumer->lake);
    b->maybe_committed = st == NEEDLE_OK || st == NEEDLE_EUNAVAILABLE;
    b->consumer->fenced += st == NEEDLE_ECONFLICT;
    if (st == NEEDLE_OK)
        count_commit(b);
    return st;
}

static void release_table_rows(table_rows *t, bool discard)
{
    needle__staging_close(t->staging, discard);
    needle__column_release(&t->pending);
    needle__table_release(t->table);
}

void needle__kafka_batch_close(needle__kafka_batch *b)
{
    if (!b)
        return;
    if (b->writing)
        (void)join_writer(b, NULL);
    needle__json_rows_close(b->parser);
    needle__buf_release(&b->held);
    needle__computed_columns_release(&b->letters_computed_columns);
    release_table_rows(&b->letters, !b->maybe_committed);
    release_table_rows(&b->rows, !b->maybe_committed);
    needle__arena_release(&b->arena);
    free(b);
}
