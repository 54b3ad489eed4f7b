#include "query/decode.h"

#include <assert.h>

#include "base/memory.h"
#include "parquet/format/format.h"
#include "query/bounds.h"
#include "query/cache/row_cache.h"
#include "query/join.h"
#include "query/lookahead.h"
#include "query/recount_rows.h"
#include "query/select/order.h"
#include "query/select/paging.h"
#include "query/select/sieve.h"
#include "query/shared_scan.h"
#include "query/slice.h"
#include "query/sweep/sweep.h"
#include "query/wave.h"
#include "store/uri.h"

enum {
    BATCH_ROWS = 32768,
    BATCH_BYTES = 2 << 20,
    PICK_STEP = 1024,
    AHEAD_ROWS = 4096,
    NEIGHBOUR_ROWS = 4096
};

static needle_status note_rows(needle_query *q, needle__answer *answer, size_t rows, needle_error *err)
{
    assert(rows <= answer->quota && rows <= q->rows_left);
    answer->rows += rows;
    answer->quota -= rows;
    q->rows_left -= rows;
    if (q->answer_rows_count > 0 && q->answer_rows[q->answer_rows_count - 1].answer == answer)
        q->answer_rows[q->answer_rows_count - 1].rows += rows;
    else if (NEEDLE__GROW(q->answer_rows, q->answer_rows_capacity, q->answer_rows_count + 1))
        q->answer_rows[q->answer_rows_count++] = (needle__answer_rows){answer, rows};
    else
        return needle__no_memory(err);
    return NEEDLE_OK;
}

/* Counts the rows of a slice that went straight to the output. When sorting, that is one row of the sweep,
 * which ties with no other. */
static needle_status note_slice(needle_query *q, const needle__unit *slice, needle_error *err)
{
    bool ends_page = slice->rows == NEEDLE__MIN(slice->answer->quota, q->rows_left);
    if (ends_page && q->options.order == NEEDLE_ORDER_STORED) {
        NEEDLE__TRY(needle__paging_end_in(q, slice, slice->rows, err));
    } else if (ends_page) {
        const needle__column *times = needle__column_at(&q->sweep->rows, &q->shape.time);
        uint32_t row = q->sweep->places[needle__sweep_start(q->sweep, q->next_unit)];
        NEEDLE__TRY(needle__paging_end_at(q, slice->answer, needle__time_of_row(q, times, row), err));
    }
    return note_rows(q, slice->answer, slice->rows, err);
}

/* Outputs some of the picked rows, after the offset and up to the limit. */
static needle_status emit_picks(needle_query *q, needle_error *err)
{
    needle__answer *answer = q->picks_answer;
    size_t total = q->picks.size / sizeof(uint32_t),
           skipped = NEEDLE__MIN(total - q->next_pick, answer->skip);
    answer->skip -= skipped;
    q->next_pick += skipped;
    uint64_t allowed = NEEDLE__MIN(answer->quota, q->rows_left);
    if (total - q->next_pick > allowed) {
        answer->truncated = true;
        total = q->next_pick + allowed;
        q->picks.size = total * sizeof(uint32_t);
    }

    size_t count = NEEDLE__MIN(total - q->next_pick, PICK_STEP);
    if (count > 0) {
        const uint32_t *rows = (const uint32_t *)q->picks.data + q->next_pick;
        for (size_t i = 0; i < q->shape.output.child_count; i++)
            NEEDLE__TRY(
                needle__column_append_rows(&q->out.children[i], &q->held.children[i], rows, count, err));
        NEEDLE__TRY(needle__column_commit(&q->out, NULL, count, err));
        NEEDLE__TRY(note_rows(q, answer, count, err));
        q->next_pick += count;
    }
    if (q->next_pick == total) {
        q->picks_answer = NULL;
        needle__column_clear(&q->held);
    }
    return NEEDLE_OK;
}

/* With verification off the key columns are read, so rows of another key can still be refused. */
static needle_status check_keys(const needle_query *q, const needle__answer *answer,
                                const needle__column *batch, size_t first, needle_error *err)
{
    const needle__column *parts[NEEDLE__MAX_KEY_PARTS];
    if (q->provider.table->key_is_derived || q->key_filter)
        return NEEDLE_OK;
    for (size_t k = 0; k < q->provider.table->key_count; k++) {
        needle__path path = q->provider.table->keys[k];
        ptrdiff_t found = needle__shape_find(&q->shape, path.steps[0]);
        if (found < 0 || (size_t)found >= q->shape.output.child_count)
            return NEEDLE_OK;
        path.steps[0] = (uint32_t)found;
        parts[k] = needle__column_at(batch, &path);
    }
    needle__buf key = {0};
    bool same = true;
    for (size_t row = first; same && row < batch->length;
         row = needle__key_next_change(parts, q->provider.table->key_count, row)) {
        key.size = 0;
        same = needle__key_encode(parts, q->provider.table->key_count, row, &key) &&
               needle__bytes_compare(needle__buf_bytes(&key), answer->key) == 0;
    }
    needle_status st = needle__buf_status(&key, err);
    needle__buf_release(&key);
    if (st == NEEDLE_OK && !same)
        return needle__fail(err, NEEDLE_ESTALE,
                            "stale: it now holds other keys in those rows; update the index");
    return st;
}

static bool reads_itself(const needle_query *q, const needle__unit *unit)
{
    if (unit->hit->mapped)
        return true;
    return q->own_io && (size_t)(unit - q->units) >= q->wave.end_unit &&
           needle__uri_is_local(unit->hit->file.uri) && !needle__read_wave_at_once(q, unit);
}

static needle_status decode_rows(needle_query *q, const needle__unit *unit, const needle__unit *slice,
                                 needle__column *batch, needle_error *err)
{
    const needle__mapped_file *file = &unit->hit->file;
    bool verify = !needle__query_has(q, NEEDLE_QUERY_NO_VERIFY), direct = reads_itself(q, unit);
    size_t first = batch->length;
    if (direct)
        needle__local_begin(&q->local, unit->hit, verify && !q->provider.immutable, q->provider.cache,
                            &unit->answer->traffic);
    needle__reader_request request = {&q->shape,
                                      unit->answer->text,
                                      unit->hit,
                                      slice->row_ranges,
                                      slice->range_count,
                                      slice->rows,
                                      needle__unit_needs_time(q, unit),
                                      direct ? &q->local.input : needle__read_wave_input(q, unit),
                                      &q->control,
                                      needle__query_threads(q)};
    needle_status st = needle__reader_read(q->reader, &request, batch, err);
    assert(st != NEEDLE_OK || batch->length == first + slice->rows);
    if (st == NEEDLE_OK && !verify && q->by_key)
        st = check_keys(q, unit->answer, batch, first, err);
    if (direct)
        st = needle__local_end(&q->local, st, err);
    if (st == NEEDLE_OK || st == NEEDLE__NEED_MORE || (direct && q->local.blamed))
        return st;
    return needle__error_prefix(err, st, "%s", needle__uri_show(file->uri).text);
}

/* A pass does not know whose rows it reads, so unverified keys are checked here. */
static needle_status copy_rows(needle_query *q, const needle__unit *slice, needle__column *batch,
                               needle_error *err)
{
    size_t first = batch->length;
    NEEDLE__TRY(needle__sweep_copy_slice(q, slice, batch, err));
    if (!q->by_key || !needle__query_has(q, NEEDLE_QUERY_NO_VERIFY))
        return NEEDLE_OK;
    needle_status st = check_keys(q, slice->answer, batch, first, err);
    return st == NEEDLE_OK ? st
                           : needle__error_prefix(err, st, "%s", needle__uri_show(slice->hit->file.uri).text);
}

/* Appends the rows of a slice of a unit to a batch. */
static needle_status read_rows(needle_query *q, const needle__unit *unit, const needle__unit *slice,
                               needle__column *batch, needle_error *err)
{
    if (needle__sweep_holds(q, (size_t)(unit - q->units)))
        return copy_rows(q, slice, batch, err);
    bool decoded;
    needle_status st = needle__lookahead_take(q, slice, batch, &decoded, err);
    return decoded ? st : decode_rows(q, unit, slice, batch, err);
}

static void count_file(const needle__unit *unit)
{
    unit->answer->files_touched += unit->answer->last_hit != unit->hit && !unit->hit->origin;
    unit->answer->last_hit = unit->hit;
}

static void leave_unit(needle_query *q)
{
    q->next_unit++;
    q->unit_done = q->slice_rows = 0;
}

static needle_status get_rows(needle_query *q, const needle__unit *unit, const needle__unit *slice,
                              needle__column *batch, needle_error *err)
{
    bool cached;
    NEEDLE__TRY(needle__row_cache_read(q, slice, batch, &cached, err));
    if (cached)
        return NEEDLE_OK;
    NEEDLE__TRY(read_rows(q, unit, slice, batch, err));
    needle__row_cache_keep(q, slice, batch, batch->length - slice->rows);
    return NEEDLE_OK;
}

/* Sets *full if the batch should be handed over before this unit is tried again. */
static needle_status decode_unit(needle_query *q, const needle__unit *unit, bool *full, needle_error *err)
{
    needle__answer *answer = unit->answer;
    needle__unit slice;
    q->slice_rows = q->slice_rows ? q->slice_rows : needle__slice_first_rows(q, unit);
    NEEDLE__TRY(needle__slice_cut(q, unit, q->unit_done, q->slice_rows, &slice, err));
    bool straight = !needle__unit_needs_time(q, unit) && answer->skip == 0 &&
                    slice.rows <= NEEDLE__MIN(answer->quota, q->rows_left);
    if (!straight && !q->held.field)
        NEEDLE__TRY(needle__column_init(&q->held, &q->shape.work, err));

    needle__column *batch = straight ? &q->out : &q->held;
    bool last = q->unit_done + slice.rows == unit->rows;
    size_t bytes_before = last ? 0 : needle__column_bytes(batch);
    needle_status st = get_rows(q, unit, &slice, batch, err);
    *full = st == NEEDLE_ELIMIT && q->out.length > 0;
    if (st == NEEDLE_ELIMIT && (*full || slice.rows > 1)) {
        q->slice_rows = (slice.rows + 15) / 16;
        return NEEDLE_OK;
    }
    if (st == NEEDLE_ELIMIT && batch->length > 0)
        return needle__fail(err, st,
                            "the rows to sort at once hold more than the limit of %d MiB in one column; "
                            "ask for fewer columns or rows",
                            NEEDLE__MAX_COLUMN_BYTES >> 20);
    NEEDLE__TRY(st);
    if (unit->filtered && !needle__query_has(q, NEEDLE_QUERY_NO_FILE_LISTS))
        NEEDLE__TRY(needle__recount_rows(q, unit, q->held.length - slice.rows, err));
    count_file(unit);
    q->unit_done += slice.rows;
    assert(q->unit_done <= unit->rows);
    if (!last)
        q->slice_rows = needle__slice_rows(q, (needle__column_bytes(batch) - bytes_before) / slice.rows);
    if (!last && q->shape.operands) /* the batch does not show how large the inputs of expressions are */
        q->slice_rows = NEEDLE__MIN(q->slice_rows, needle__slice_first_rows(q, unit));

    if (straight) {
        NEEDLE__TRY(note_slice(q, &slice, err));
    } else if (slice.ends_group || q->options.order == NEEDLE_ORDER_STORED) {
        NEEDLE__TRY(needle__order_pick(q, answer, &slice, err));
    } else {
        NEEDLE__TRY(needle__order_trim(q, answer, err));
    }
    if (last)
        leave_unit(q);
    return NEEDLE_OK;
}

/* After a unit has found bytes missing, tries the rest of the wave too, so that one round fetches all. */
static needle_status probe_wave(needle_query *q, needle_error *err)
{
    needle__column scratch = {0};
    needle_status st = needle__column_init(&scratch, &q->shape.work, err);
    for (size_t i = q->next_unit + 1; st == NEEDLE_OK && i < q->wave.end_unit; i++) {
        const needle__unit *unit = &q->units[i];
        needle__unit slice;
        if (needle__read_wave_at_once(q, unit) || !needle__unit_wanted(unit, q) || needle__sweep_holds(q, i))
            continue;
        if (needle__row_cache_holds(q, unit))
            continue;
        st = needle__slice_cut(q, unit, 0, needle__slice_first_rows(q, unit), &slice, err);
        if (st == NEEDLE_OK)
            st = read_rows(q, unit, &slice, &scratch, err);
        if (st == NEEDLE__NEED_MORE || st == NEEDLE_ELIMIT || st == NEEDLE_ECORRUPT)
            st = NEEDLE_OK; /* decoding that unit will meet the same error */
        needle__column_clear(&scratch);
    }
    needle__column_release(&scratch);
    return st == NEEDLE_OK ? NEEDLE__NEED_MORE : st;
}

static needle__bytes_place place_of(needle_query *q, const needle__unit *unit)
{
    size_t number = (size_t)(unit - q->units);
    if (needle__sweep_holds(q, number) || needle__row_cache_holds(q, unit))
        return NEEDLE__BYTES_NOT_NOW;
    if (reads_itself(q, unit))
        return NEEDLE__BYTES_IN_FILE;
    bool fetched = number < q->wave.end_unit && needle__read_wave_at_once(q, unit);
    return fetched ? NEEDLE__BYTES_IN_WAVE : NEEDLE__BYTES_NOT_NOW;
}

/* Remote bytes that fail their check may have been damaged on the way, and may lie in the disk cache since.
 * So they leave that cache, and the store is asked once more. A caller that brings its own I/O decides
 * itself. */
static needle_status refetch(needle_query *q, const needle__unit *unit, needle_error *err)
{
    const char *uri = unit->hit->file.uri;
    if (needle__uri_is_local(uri) || !q->own_io)
        return NEEDLE_ECORRUPT;
    if (needle__store_uncache(q->provider.store, uri, NULL) != NEEDLE_OK || q->refetched == unit->hit)
        return NEEDLE_ECORRUPT;
    q->refetched = unit->hit;
    q->wave.wanted.count = 0; /* these have no buffers yet */
    return needle__read_wave_plan(q, err);
}

/* Whether all rows of a unit are returned, in their stored order, if there is room for them. */
static bool is_plain(const needle_query *q, const needle__unit *unit)
{
    if (unit->filtered || unit->answer->skip > 0 || needle__paging_at_time(unit->answer))
        return false;
    if (q->options.order == NEEDLE_ORDER_STORED)
        return true;
    /* The next lookup will ask the row cache for the time too. */
    bool lacks_columns = q->row_cache && q->shape.output.child_count < q->shape.work.child_count;
    return unit->rows == 1 && unit->ends_group && !lacks_columns;
}

/* How many of the next units can be copied from the sweep to the output as they are. */
static size_t count_plain_units(const needle_query *q)
{
    if (q->unit_done > 0 || q->held.length > 0 || needle__query_has(q, NEEDLE_QUERY_NO_VERIFY))
        return 0;
    const needle__unit *units = &q->units[q->next_unit];
    uint64_t rows = 0, answer_rows = 0;
    size_t count = 0;
    for (; needle__sweep_in_step(q, q->next_unit + count, rows) && is_plain(q, &units[count]); count++) {
        if (count > 0 && units[count].answer != units[count - 1].answer)
            answer_rows = 0;
        rows += units[count].rows;
        answer_rows += units[count].rows;
        if (answer_rows > units[count].answer->quota || rows > q->rows_left)
            break;
    }
    return count;
}

/* With many keys of a few rows each, one copy for many units costs far less than a copy for each. */
static needle_status copy_plain_units(needle_query *q, size_t count, needle_error *err)
{
    size_t first = q->out.length;
    NEEDLE__TRY(needle__sweep_copy_units(q, count, &q->out, err));
    for (size_t i = 0; i < count; i++) {
        const needle__unit *unit = &q->units[q->next_unit];
        needle__row_cache_keep(q, unit, &q->out, first);
        first += unit->rows;
        count_file(unit);
        NEEDLE__TRY(note_slice(q, unit, err));
        leave_unit(q);
    }
    return NEEDLE_OK;
}

/* Whether a unit's included rows are returned as they are, and directly follow `rows` of the unit `first`. */
static bool continues(const needle_query *q, const needle__unit *first, needle__row_range rows,
                      const needle__unit *unit)
{
    return unit->answer == first->answer && unit->hit->file.map.next == first->hit->file.map.next &&
           unit->range_count == 1 && unit->row_ranges->first == rows.first + rows.count &&
           is_plain(q, unit) && !needle__shape_reads_constant(&q->shape, unit->hit);
}

/* The included rows that a key has in several files lie side by side, mostly in one frame of each column. One
 * read of them all decompresses that frame once. *done is false if the next unit must be decoded alone. */
static needle_status decode_neighbours(needle_query *q, bool *done, needle_error *err)
{
    const needle__unit *first = &q->units[q->next_unit];
    *done = false;
    if (!first->hit->mapped || q->options.order != NEEDLE_ORDER_STORED || q->unit_done > 0 ||
        q->held.length > 0 || q->sweep || q->lookahead || q->is_pass)
        return NEEDLE_OK;
    uint64_t most = NEEDLE__MIN(NEEDLE__MIN(first->answer->quota, q->rows_left), NEIGHBOUR_ROWS);
    needle__row_range rows = {first->row_ranges->first, 0};
    const needle__unit *end = first;
    while (end < q->units + q->unit_count && rows.count + end->rows <= most && continues(q, first, rows, end))
        rows.count += end++->rows;
    needle__unit all = *first;
    all.row_ranges = &rows;
    all.range_count = 1;
    all.rows = rows.count;
    if (all.rows == 0 || needle__slice_first_rows(q, &all) < all.rows)
        return NEEDLE_OK;
    needle_status st = decode_rows(q, first, &all, &q->out, err);
    if (st != NEEDLE_OK)
        return st == NEEDLE_ELIMIT ? NEEDLE_OK : st;
    *done = true;
    for (const needle__unit *unit = first; unit < end; unit++) {
        count_file(unit);
        NEEDLE__TRY(note_slice(q, unit, err));
        leave_unit(q);
    }
    return NEEDLE_OK;
}

/* Lets the pass of the sweep decode a batch. */
static needle_status step_pass(needle_query *q, needle_query *pass, needle_error *err)
{
    NEEDLE__TRY(needle__query_decode(pass, err));
    if (pass->next_unit == pass->unit_count)
        needle__read_wave_release(&pass->wave);
    return needle__sweep_take(q, err);
}

static needle_status step(needle_query *q, bool *full, needle_error *err)
{
    const needle__unit *unit = &q->units[q->next_unit];
    NEEDLE__TRY(needle__control_check(&q->control, err));
    if (!needle__unit_wanted(unit, q)) {
        leave_unit(q);
        return NEEDLE_OK;
    }
    NEEDLE__TRY(needle__sweep_begin(q, err));
    if (q->sweep) {
        if (needle__sweep_reader(q) != q)
            return step_pass(q, needle__sweep_reader(q), err);
        NEEDLE__TRY(needle__sweep_load(q, err));
        size_t plain = count_plain_units(q);
        if (plain > 0)
            return copy_plain_units(q, plain, err);
    }
    NEEDLE__TRY(needle__query_use_map(q, unit->hit, err));
    if (needle__sweep_holds(q, q->next_unit))
        return decode_unit(q, unit, full, err);
    if (q->next_unit >= q->wave.end_unit && !reads_itself(q, unit))
        NEEDLE__TRY(needle__read_wave_plan(q, err));
    if (q->wave.wanted.count > 0)
        return NEEDLE__NEED_MORE;

    q->reader = q->reader ? q->reader : needle__reader_take();
    if (!q->reader)
        return needle__no_memory(err);
    bool done;
    NEEDLE__TRY(decode_neighbours(q, &done, err));
    if (done)
        return NEEDLE_OK;
    needle__lookahead_dictionaries(q);
    needle__lookahead_begin(q, place_of);
    needle_status st = decode_unit(q, unit, full, err);
    if (st == NEEDLE_ECORRUPT)
        return refetch(q, unit, err);
    return st == NEEDLE__NEED_MORE ? probe_wave(q, err) : st;
}

static needle_status step_derived(needle_query *q, needle_error *err)
{
    needle__answer *answer = &q->answers[q->next_derived];
    bool ended = answer->truncated || needle__paging_kind(answer) == NEEDLE__AT_END;
    NEEDLE__TRY(needle__control_check(&q->control, err));
    if (!q->held.field)
        NEEDLE__TRY(needle__column_init(&q->held, &q->shape.work, err));
    if (!ended)
        NEEDLE__TRY(q->provider.derive(q->provider.self, answer, &q->held, &ended, err));
    NEEDLE__TRY(needle__order_derived(q, answer, &ended, err));
    q->next_derived += ended;
    return NEEDLE_OK;
}

/* Lets the sieve's round decode a batch. */
static needle_status step_sieve(needle_query *q, needle_error *err)
{
    needle_query *round;
    NEEDLE__TRY(needle__sieve_reader(q, &round, err));
    if (round == q)
        return NEEDLE_OK;
    NEEDLE__TRY(q->own_io ? needle__query_advance(round, err) : needle__query_decode(round, err));
    return needle__sieve_take(q, err);
}

static needle_status fill_batch(needle_query *q, needle_error *err)
{
    size_t batch_bytes =
        q->provider.memory_bytes ? NEEDLE__MIN(q->provider.memory_bytes / 8 + 1, BATCH_BYTES) : BATCH_BYTES;
    size_t batch_rows = q->is_pass ? SIZE_MAX : BATCH_ROWS;
    batch_bytes = q->is_pass ? NEEDLE__SWEEP_BYTES : batch_bytes;
    q->started = true;
    if (q->ahead.field) {
        q->out = q->ahead;
        q->answer_rows_count = q->ahead_answer_rows_count;
        q->ahead = (needle__column){0};
        return NEEDLE_OK;
    }
    if (!q->out.field)
        NEEDLE__TRY(needle__column_init(&q->out, &q->shape.output, err));
    for (bool full = false;
         !full && q->out.length < batch_rows && needle__column_bytes(&q->out) < batch_bytes;) {
        if (q->sieve) {
            NEEDLE__TRY(step_sieve(q, err));
        } else if (q->picks_answer) {
            NEEDLE__TRY(emit_picks(q, err));
        } else if (q->provider.derive && q->next_derived < q->answer_count) {
            NEEDLE__TRY(step_derived(q, err));
        } else if (q->next_unit < q->unit_count || needle__shared_scan_claim(q)) {
            NEEDLE__TRY(step(q, &full, err));
        } else {
            for (size_t i = 0; q->paging.continued && i < q->answer_count; i++)
                NEEDLE__TRY(needle__file_position_check(q, &q->answers[i], true, err));
            needle__row_cache_leave(q);
            needle__reader_give_back(q->reader);
            q->reader = NULL;
            q->ended = true;
            needle__sweep_close(q);
            break;
        }
    }
    return NEEDLE_OK;
}

needle_status needle__query_decode(needle_query *q, needle_error *err)
{
    if (q->join)
        needle__join_begin_batch(q);
    needle_status st = fill_batch(q, err);
    if (st == NEEDLE_OK && q->join)
        st = needle__join_end_batch(q, err);
    return needle__query_leave_map(q, st, err);
}

needle_status needle__query_advance(needle_query *q, needle_error *err)
{
    needle_status st;
    q->own_io = true;
    while ((st = needle__query_decode(q, err)) == NEEDLE__NEED_MORE) {
        needle_query *reader = needle__sweep_reader(q);
        assert(reader->wave.wanted.count > 0); /* otherwise the loop would never end */
        NEEDLE__TRY(needle__read_wave_fetch(reader, err));
    }
    return st;
}

needle_status needle__query_read_ahead(needle_query *q, needle_error *err)
{
    uint64_t rows = 0;
    for (size_t i = 0; i < q->unit_count; i++)
        rows += q->units[i].rows;
    if (rows > AHEAD_ROWS || q->join)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__query_advance(q, err));
    q->ahead = q->out;
    q->ahead_answer_rows_count = q->answer_rows_count;
    q->out = (needle__column){0};
    q->answer_rows_count = 0;
    q->started = false;
    return NEEDLE_OK;
}
