#include "sql/cursors.h"

#include "base/memory.h"
#include "sql/scan.h"

enum {
    SMALL_BATCH_ROWS = 4096, /* such a batch is often the last, and saying so saves a round trip */
    CURSOR_BYTES = 64 << 10, /* a cursor takes about this much, and twice its batch */
    LEAST_BUDGET = 256 << 20
};

/* One share of a scan. */
typedef struct needle__sql_cursor {
    needle__batches batches; /* `next` is NULL until it is opened, and again at its end */
    needle__column *ahead;   /* a batch that was read and not yet sent */
    uint64_t held_bytes;
    size_t sent; /* batches */
    needle_error failure;
    bool ended;
    bool busy;
} cursor;

typedef struct needle__open_scan {
    needle__arena arena;
    needle__sql_selection selection;
    needle__shared_scan shared_scan;
    cursor *cursors;
    size_t share_count;
} open_scan;

static void close_cursor(cursor *c)
{
    if (c->batches.close)
        c->batches.close(c->batches.self);
    c->batches = (needle__batches){0};
    c->ended = true;
}

static void close_scan(open_scan *scan)
{
    if (!scan)
        return;
    for (size_t i = 0; i < scan->share_count; i++)
        close_cursor(&scan->cursors[i]);
    needle__arena_release(&scan->arena);
    free(scan);
}

static needle_status take_columns(open_scan *scan, needle__bytes *in, uint64_t count, needle_error *err)
{
    size_t width = scan->selection.table->schema.child_count;
    if (count > width)
        return needle__wire_broken(err);
    size_t *columns = needle__arena_alloc(&scan->arena, count, sizeof *columns);
    bool *taken = needle__arena_alloc(&scan->arena, width, sizeof *taken);
    if (!columns || !taken)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        if (!needle__bytes_varint(in, &columns[i]) || columns[i] >= width || taken[columns[i]])
            return needle__wire_broken(err);
        taken[columns[i]] = true;
    }
    scan->selection.columns = columns;
    scan->selection.column_count = count;
    return NEEDLE_OK;
}

static needle_status take_keys(open_scan *scan, needle__bytes *in, uint64_t count, needle_error *err)
{
    if (count > in->left)
        return needle__wire_broken(err);
    if (count > NEEDLE__WIRE_MOST_KEYS)
        return needle__fail(err, NEEDLE_ELIMIT, "lookup() takes at most %d keys", NEEDLE__WIRE_MOST_KEYS);
    needle_text *keys = needle__arena_alloc(&scan->arena, count, sizeof *keys);
    if (!keys)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        needle__bytes key;
        if (!needle__bytes_sized(in, &key))
            return needle__wire_broken(err);
        keys[i] = (needle_text){needle__arena_copy(&scan->arena, key.next, key.left), key.left};
        if (!keys[i].data)
            return needle__no_memory(err);
    }
    scan->selection.keys = keys;
    scan->selection.key_count = count;
    return NEEDLE_OK;
}

/* The first cursor learns whether the scan has work for more. */
static needle_status begin_scan(needle__sql_job *job, open_scan *scan, const needle__wire_open *open,
                                needle__bytes rest, size_t most_shares, needle_error *err)
{
    scan->selection =
        (needle__sql_selection){.table = needle__visible_tables_table(&job->visible, open->table),
                                .by = (needle__wire_keys)open->keys,
                                .since_ms = open->since_ms,
                                .until_ms = open->until_ms};
    if (!scan->selection.table)
        return needle__wire_broken(err);
    NEEDLE__TRY(take_columns(scan, &rest, open->column_count, err));
    NEEDLE__TRY(take_keys(scan, &rest, open->key_count, err));
    scan->cursors = needle__arena_alloc(&scan->arena, most_shares, sizeof *scan->cursors);
    if (!scan->cursors)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__sql_scan(job, &scan->selection, &scan->shared_scan, &scan->cursors->batches, err));
    scan->share_count = 1;
    while (scan->share_count < most_shares && needle__shared_scan_to_spare(&scan->shared_scan))
        scan->share_count++;
    return NEEDLE_OK;
}

/* The lock is held. The rows that wait here for a worker count against its limit too. */
static needle_status charge(needle__cursors *cursors, cursor *c, uint64_t bytes, needle_error *err)
{
    uint64_t others = cursors->held_bytes - c->held_bytes;
    c->held_bytes = bytes;
    cursors->held_bytes = others + bytes;
    if (bytes > 0 && others > NEEDLE__MAX(cursors->job->memory_bytes, LEAST_BUDGET))
        return needle__fail(err, NEEDLE_ELIMIT, "the query's scans need more than its limit of memory");
    return NEEDLE_OK;
}

static bool is_busy(const open_scan *scan)
{
    for (size_t i = 0; scan && i < scan->share_count; i++) {
        if (scan->cursors[i].busy)
            return true;
    }
    return false;
}

/* The lock is held. Puts *scan under its number, and sets it to whichever scan the caller should close. */
static needle_status install(needle__cursors *cursors, size_t number, open_scan **scan, needle_error *err)
{
    if (!NEEDLE__GROW(cursors->scans, cursors->scan_capacity, number + 1))
        return needle__no_memory(err);
    while (cursors->scan_count <= number)
        cursors->scans[cursors->scan_count++] = NULL;
    while (is_busy(cursors->scans[number]))
        pthread_cond_wait(&cursors->released, &cursors->lock);
    open_scan *earlier = cursors->scans[number], *later = *scan;
    for (size_t i = 0; earlier && i < earlier->share_count; i++)
        NEEDLE__TRY(charge(cursors, &earlier->cursors[i], 0, err));
    cursors->scans[number] = later;
    *scan = earlier;
    return charge(cursors, later->cursors, CURSOR_BYTES + 4 * later->arena.total, err);
}

needle_status needle__cursors_open(needle__cursors *cursors, needle__bytes request, size_t most_shares,
                                   size_t *shares, needle_error *err)
{
    needle__wire_open open;
    if (!needle__bytes_copy(&request, &open, sizeof open) || open.scan >= NEEDLE__WIRE_MOST_SCANS ||
        open.keys > NEEDLE__WIRE_LOOK_UP)
        return needle__wire_broken(err);
    open_scan *scan = needle__calloc(1, sizeof *scan);
    if (!scan)
        return needle__no_memory(err);
    needle_status st = begin_scan(cursors->job, scan, &open, request, most_shares, err);
    *shares = scan->share_count;
    if (st == NEEDLE_OK) {
        pthread_mutex_lock(&cursors->lock);
        st = install(cursors, open.scan, &scan, err);
        pthread_mutex_unlock(&cursors->lock);
    }
    close_scan(scan);
    return st;
}

/* Marks a cursor as busy, once no other thread is reading ahead for it. NULL if there is no such cursor. */
static cursor *claim(needle__cursors *cursors, const needle__wire_fetch *fetch, open_scan **scan)
{
    cursor *c;
    pthread_mutex_lock(&cursors->lock);
    for (;;) {
        *scan = fetch->scan < cursors->scan_count ? cursors->scans[fetch->scan] : NULL;
        c = *scan && fetch->share < (*scan)->share_count ? &(*scan)->cursors[fetch->share] : NULL;
        if (!c || !c->busy)
            break;
        pthread_cond_wait(&cursors->released, &cursors->lock);
    }
    if (c)
        c->busy = true;
    pthread_mutex_unlock(&cursors->lock);
    return c;
}

/* A cursor that has failed must never look as if it had ended, so it keeps its failure for the next fetch. */
static needle_status release(needle__cursors *cursors, cursor *c, needle_status st, const needle_error *err)
{
    pthread_mutex_lock(&cursors->lock);
    if (st != NEEDLE_OK) {
        c->failure = *err;
        c->failure.status = st;
    }
    c->busy = false;
    pthread_cond_broadcast(&cursors->released);
    pthread_mutex_unlock(&cursors->lock);
    return st;
}

static needle_status read_ahead(cursor *c, needle_error *err)
{
    if (c->ahead || c->ended)
        return NEEDLE_OK;
    NEEDLE__TRY(c->batches.next(c->batches.self, &c->ahead, err));
    if (!c->ahead)
        close_cursor(c);
    return NEEDLE_OK;
}

/* `slot` may be NULL. *size is that of the batch. */
static needle_status put_batch(cursor *c, uint8_t *slot, needle__buf *reply, size_t *size, needle_error *err)
{
    needle__wire_batch head = {NEEDLE__WIRE_NO_BATCH, true};
    size_t head_at = reply->size;
    needle__buf_append(reply, &head, sizeof head);
    NEEDLE__TRY(read_ahead(c, err));
    const needle__column *batch = c->ahead;
    if (!batch)
        return NEEDLE_OK;

    *size = needle__wire_column_size(batch);
    if (slot && *size <= NEEDLE__WIRE_SLOT_BYTES - NEEDLE__BUF_SLACK) {
        head.place = NEEDLE__WIRE_IN_SLOT;
        needle__wire_column_write(batch, slot);
    } else {
        head.place = NEEDLE__WIRE_INLINE;
        needle__wire_put_column(reply, batch);
    }
    NEEDLE__TRY(needle__buf_status(reply, err));
    c->ahead = NULL;
    c->sent++;
    if (batch->length < SMALL_BATCH_ROWS)
        NEEDLE__TRY(read_ahead(c, err));
    head.last = c->ended;
    memcpy(reply->data + head_at, &head, sizeof head);
    return NEEDLE_OK;
}

static needle_status fetch_claimed(needle__cursors *cursors, open_scan *scan, cursor *c, uint8_t *slot,
                                   needle__buf *reply, needle_error *err)
{
    size_t size = 0;
    if (c->failure.status != NEEDLE_OK) {
        *err = c->failure;
        return err->status;
    }
    if (!c->batches.next && !c->ended)
        NEEDLE__TRY(needle__sql_scan(cursors->job, &scan->selection, &scan->shared_scan, &c->batches, err));
    NEEDLE__TRY(put_batch(c, slot, reply, &size, err));
    pthread_mutex_lock(&cursors->lock);
    needle_status st = charge(cursors, c, scan->arena.total + (c->ended ? 0 : CURSOR_BYTES + 2 * size), err);
    pthread_mutex_unlock(&cursors->lock);
    return st;
}

needle_status needle__cursors_fetch(needle__cursors *cursors, needle__bytes request,
                                    const needle__worker *worker, needle__buf *reply, cursor **out,
                                    needle_error *err)
{
    needle__wire_fetch fetch;
    open_scan *scan;
    cursor *c = needle__bytes_copy(&request, &fetch, sizeof fetch) ? claim(cursors, &fetch, &scan) : NULL;
    if (!c)
        return needle__wire_broken(err);
    uint8_t *slot =
        fetch.slot < worker->slot_count ? worker->slots + fetch.slot * NEEDLE__WIRE_SLOT_BYTES : NULL;
    needle_status st = fetch_claimed(cursors, scan, c, slot, reply, err);
    if (st != NEEDLE_OK)
        return release(cursors, c, st, err);
    *out = c;
    return NEEDLE_OK;
}

/* A query with a LIMIT often wants only the first batch. */
needle_status needle__cursors_go_on(needle__cursors *cursors, cursor *c, needle_status sent,
                                    needle_error *err)
{
    return release(cursors, c, sent == NEEDLE_OK && c->sent > 1 ? read_ahead(c, err) : sent, err);
}

/* Only the first scan is read so, which bounds what is read in vain. A failure waits for the fetch. */
void needle__cursors_read_first(needle__cursors *cursors)
{
    open_scan *scan;
    needle_error fault;
    cursor *c = claim(cursors, &(needle__wire_fetch){0}, &scan);
    if (!c)
        return;
    bool is_new = c->sent == 0 && scan->share_count == 1 && c->failure.status == NEEDLE_OK;
    (void)release(cursors, c, is_new ? read_ahead(c, &fault) : NEEDLE_OK, &fault);
}

void needle__cursors_release(needle__cursors *cursors)
{
    for (size_t i = 0; i < cursors->scan_count; i++)
        close_scan(cursors->scans[i]);
    free((void *)cursors->scans);
}
