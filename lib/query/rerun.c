#include "query/rerun.h"

#include "base/memory.h"
#include "index/read/catch_up.h"
#include "query/decode.h"
#include "query/query.h"
#include "store/uri.h"

/* A snapshot that an earlier run used. A schema that the caller has got may point into it. */
typedef struct retired {
    struct retired *next;
    needle__snapshot *snapshot;
} retired;

/* It lies in the query's arena, which lasts through all runs. */
typedef struct needle__rerun_state {
    needle__rerun_hook hook;
    needle_index *index;
    needle__look_up_fn look_up;
    needle_query_options options; /* with copies of what they point to */
    retired *retired;
    bool gave_rows, gave_schema;
} state;

static bool keep_text(needle__arena *arena, const char **text)
{
    return !*text || (*text = needle__arena_text(arena, *text));
}

static bool keep_texts(needle__arena *arena, const char *const **texts, size_t count)
{
    if (!*texts || count == 0)
        return true;
    const char **copies = needle__arena_copy(arena, *texts, count * sizeof *copies);
    *texts = copies;
    for (size_t i = 0; copies && i < count; i++) {
        if (!keep_text(arena, &copies[i]))
            return false;
    }
    return copies != NULL;
}

static void release(needle__rerun_hook *hook)
{
    state *s = (state *)hook;
    for (const retired *one = s->retired; one; one = one->next)
        needle__snapshot_release(one->snapshot);
    needle_index_close(s->index);
}

needle_status needle__rerun_arm(needle_query *q, needle_index *index, needle__look_up_fn look_up,
                                needle_error *err)
{
    needle__arena *arena = &q->arena;
    state *s = needle__arena_alloc(arena, 1, sizeof *s);
    if (!s)
        return needle__no_memory(err);
    needle_query_options *o = &s->options;
    *o = q->options;
    o->scope = NULL; /* it has admitted the keys, and has set NEEDLE_QUERY_HIDE_PATHS */
    o->hooks = NULL; /* the control has a copy */
    const char **texts[] = {&o->since, &o->until, &o->dimension, &o->range_start,    &o->range_end,
                            &o->table, &o->where, &o->after,     &o->position_column};
    bool kept =
        keep_texts(arena, &o->columns, o->column_count) && keep_texts(arena, &o->untils, q->answer_count);
    for (size_t i = 0; kept && i < NEEDLE__COUNT(texts); i++)
        kept = keep_text(arena, texts[i]);
    if (!kept)
        return needle__no_memory(err);
    s->hook.release = release;
    s->index = needle__index_retain(index);
    s->look_up = look_up;
    q->rerun = &s->hook;
    return NEEDLE_OK;
}

void needle__rerun_note_rows(needle_query *q)
{
    if (q->rerun)
        ((state *)q->rerun)->gave_rows = true;
}

void needle__rerun_note_schema(needle_query *q)
{
    if (q->rerun)
        ((state *)q->rerun)->gave_schema = true;
}

/* Fails with `cause`, the failure that another run was to mend, unless the fields are the same. */
static needle_status require_same(const needle__field *a, const needle__field *b, const needle_error *cause,
                                  needle_error *err)
{
    needle__buf first = {0}, second = {0};
    needle__field_encode(a, &first);
    needle__field_encode(b, &second);
    needle_status st = first.failed || second.failed ? needle__no_memory(err) : NEEDLE_OK;
    if (st == NEEDLE_OK &&
        needle__bytes_compare(needle__buf_bytes(&first), needle__buf_bytes(&second)) != 0) {
        *err = *cause;
        st = cause->status;
    }
    needle__buf_release(&first);
    needle__buf_release(&second);
    return st;
}

static needle_status start_anew(needle_query *q, state *s, needle__snapshot *snapshot)
{
    needle_error cause = q->failure;
    /* The keys were admitted for these columns, and for no others. */
    const needle__table *was = q->provider.table, *is = needle__snapshot_table(snapshot);
    if (was->key_count != is->key_count)
        return cause.status;
    for (size_t i = 0; i < was->key_count; i++)
        NEEDLE__TRY(require_same(was->keys[i].field, is->keys[i].field, &cause, &q->failure));

    size_t key_count = s->options.range_start || s->options.range_end ? 0 : q->answer_count;
    needle_text *keys = needle__arena_alloc(&q->arena, key_count, sizeof *keys);
    retired *old = needle__arena_alloc(&q->arena, 1, sizeof *old);
    if (!keys || !old)
        return needle__no_memory(&q->failure);
    for (size_t i = 0; i < key_count; i++)
        keys[i] = q->answers[i].text;
    *old = (retired){s->retired, needle__snapshot_retain(q->provider.self)};
    s->retired = old;

    needle__shape shape = q->shape;
    needle__field output = *needle__query_output(q);
    needle__query_reset(q, &s->options);
    needle_status st = s->look_up(q, snapshot, keys, key_count);
    if (st == NEEDLE_OK && s->gave_schema)
        st = require_same(&output, needle__query_output(q), &cause, &q->failure);
    if (st != NEEDLE_OK) /* a stream goes on pointing at its schema */
        q->shape.output = shape.output;
    return st;
}

bool needle__rerun(needle_query *q, needle_status *st)
{
    state *s = (state *)q->rerun;
    if (*st == NEEDLE_OK || !s || s->gave_rows ||
        !needle__index_catch_up(&(needle__stale_handle){s->index, q->provider.self}, 1, &q->control, st,
                                &q->failure))
        return false;
    q->failure.status = *st;
    needle__snapshot *snapshot = needle__snapshot_acquire(s->index);
    *st = start_anew(q, s, snapshot);
    needle__snapshot_release(snapshot);
    return *st == NEEDLE_OK;
}

needle_status needle__rerun_check_ahead(const needle_query *q, needle_error *err)
{
    if (q->provider.immutable || needle__query_has(q, NEEDLE_QUERY_NO_VERIFY))
        return NEEDLE_OK;
    const uint8_t *checked = NULL;
    for (size_t i = q->next_unit; i < q->unit_count; i++) {
        const needle__mapped_file *file = &q->units[i].hit->file;
        if (file->map.next == checked || !needle__unit_wanted(&q->units[i], q) ||
            !needle__uri_is_local(file->uri) || q->units[i].hit->origin)
            continue;
        NEEDLE__TRY(needle__control_check(&q->control, err));
        NEEDLE__TRY(needle__local_check(file, err));
        checked = file->map.next;
    }
    return NEEDLE_OK;
}

needle_status needle__rerun_advance(needle_query *q)
{
    bool first = q->rerun && !((state *)q->rerun)->gave_rows;
    needle_status st;
    do {
        st = needle__query_advance(q, &q->failure);
        if (st == NEEDLE_OK && first)
            st = needle__rerun_check_ahead(q, &q->failure);
    } while (needle__rerun(q, &st));
    needle__rerun_note_rows(q);
    return st;
}
