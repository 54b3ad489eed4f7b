#include "index/build/fragment_merge.h"

#include "base/memory.h"
#include "base/system.h"
#include "index/build/fragment_builder.h"
#include "index/read/snapshot_internal.h"

enum { BLOCKS_A_TASK = 2048, EVICT_BYTES = 1 << 20, PREFETCH_BYTES = 4 << 20 };

/* One table of one object of the input. */
typedef struct {
    needle__builder *builder;
    const needle__merge_input *input;
    uint64_t range, ranges;
    size_t table;
    const needle__postings *postings;
    uint64_t first, last; /* blocks */
} pass;

typedef struct {
    const pass *pass;
    size_t lane;
    needle__row_range *row_ranges;
    size_t capacity;
    needle__buf body;
    bool lost_rows; /* the body lacks some rows of its posting */
} worker;

/* Makes the posting's body, without the rows of `mask`. It is empty if none is left. */
static needle_status make_body(worker *w, const needle__posting *posting, needle__row_ranges mask,
                               needle_error *err)
{
    size_t count = posting->range_count;
    w->body.size = 0;
    w->lost_rows = false;
    if (!NEEDLE__GROW(w->row_ranges, w->capacity, count))
        return needle__no_memory(err);
    needle__posting_row_ranges(posting, w->row_ranges);
    size_t left = mask.count > 0
                      ? needle__row_ranges_subtract((needle__row_ranges){w->row_ranges, count}, mask, NULL, 0)
                      : 0;
    if (!NEEDLE__GROW(w->row_ranges, w->capacity, count + left))
        return needle__no_memory(err);
    if (mask.count > 0) {
        needle__row_ranges_subtract((needle__row_ranges){w->row_ranges, count}, mask, w->row_ranges + count,
                                    left);
        needle__posting_encode(w->row_ranges + count, left, &w->body);
        w->lost_rows = needle__row_ranges_rows((needle__row_ranges){w->row_ranges + count, left}) <
                       needle__row_ranges_rows((needle__row_ranges){w->row_ranges, count});
    } else {
        needle__posting_encode(w->row_ranges, count, &w->body);
    }
    if (posting->covering.left > 0 && w->body.size > 0)
        needle__buf_sized(&w->body, posting->covering.next, posting->covering.left);
    return needle__buf_status(&w->body, err);
}

static needle_status add_body(const worker *w, needle__entry_key known, uint64_t entry, uint64_t tie,
                              needle_error *err)
{
    const pass *p = w->pass;
    needle__bytes body = needle__buf_bytes(&w->body);
    if (!known.key.next)
        return needle__builder_add_digest(p->builder, w->lane, known.hash, entry, tie, body, err);
    return needle__builder_add_posting(p->builder, w->lane, p->table, known.key, known.hash, tie, body, err);
}

static needle_status take_entry(void *context, needle__bytes stored, needle__bytes value, needle_error *err)
{
    worker *w = context;
    const pass *p = w->pass;
    const needle__indexing_rules *rules = needle__builder_rules(p->builder);
    const needle__object *object = p->postings->object;
    needle__entry_key known = needle__postings_entry_key(p->postings, stored);
    uint64_t order = 0, entry = object->id + (uint64_t)(value.next - object->base);
    if (needle__hash_range(known.hash, p->ranges) != p->range)
        return NEEDLE_OK;
    const needle__forgotten_key *forgotten =
        p->table == NEEDLE__TABLE_KEYS && p->input->marks && known.key.next
            ? needle__forgotten_find(&rules->forgotten, known.key)
            : NULL;
    const uint8_t *passed = value.next;
    for (needle__posting posting = {0}; value.left > 0; order++) {
        if (!needle__posting_next(&value, needle__table_covers(rules->settings, p->table), &posting) ||
            posting.file >= p->input->fragment->file_count)
            return needle__object_damaged(object, "bad postings", err);
        uint64_t file = p->input->numbers[posting.file], tie = file << 32 | (uint32_t)order;
        if (file == NEEDLE__LEFT_OUT)
            continue;
        bool masked = p->table != NEEDLE__TABLE_HIDDEN && p->input->marks;
        NEEDLE__TRY(make_body(
            w, &posting, masked ? p->input->marks[posting.file].forgotten : (needle__row_ranges){0}, err));
        if (forgotten || (p->table == NEEDLE__TABLE_KEYS && w->lost_rows))
            NEEDLE__TRY(needle__builder_add_hidden(p->builder, w->lane, forgotten, tie, err));
        if (!forgotten && w->body.size > 0)
            NEEDLE__TRY(add_body(w, known, entry, tie, err));
        needle__object_evict_passed(object, &passed, value.next);
    }
    return NEEDLE_OK;
}

static needle_status take_blocks(void *context, size_t task, size_t thread, needle_error *err)
{
    (void)thread;
    const pass *p = context;
    uint64_t first = p->first + task * BLOCKS_A_TASK;
    worker w = {.pass = p, .lane = needle__builder_take_lane(p->builder)};
    needle_status st = needle__postings_walk(
        p->postings, first, NEEDLE__MIN(first + BLOCKS_A_TASK - 1, p->last), NEEDLE__EVICT_PAGES, take_entry,
        &w, &needle__builder_job(p->builder)->control, err);
    needle__builder_leave_lane(p->builder, w.lane);
    free(w.row_ranges);
    needle__buf_release(&w.body);
    return st;
}

/* Sets the blocks that may hold the range. False if there are none. */
static bool choose_blocks(pass *p)
{
    const needle__postings *postings = p->postings;
    if (postings->block_count == 0)
        return false;
    p->first = 0;
    p->last = postings->block_count - 1;
    if (postings->ranges == 1 &&
        !needle__table_is_sorted(needle__builder_rules(p->builder)->settings, p->table)) {
        p->first = needle__postings_bucket(postings, needle__hash_range_start(p->range, p->ranges));
        p->last = needle__postings_bucket(postings, needle__hash_range_start(p->range + 1, p->ranges) - 1);
    }
    return true;
}

static needle_status take_table(pass *p, needle_error *err)
{
    if (!choose_blocks(p))
        return NEEDLE_OK;
    return needle__parallel((p->last - p->first) / BLOCKS_A_TASK + 1,
                            needle__builder_job(p->builder)->threads, take_blocks, p, err);
}

static needle_status add_renamed(needle__builder *builder, uint64_t number, needle__file_record record,
                                 const needle__source_file *file, needle__bytes schema, needle__bytes map,
                                 needle_error *err)
{
    needle__buf names = {0};
    needle__fragment_encode_names(file->uri, file->identity.tag, file->values, file->value_count, &names);
    record.mtime_ns = file->identity.mtime_ns;
    needle_status st = needle__buf_status(&names, err);
    if (st == NEEDLE_OK)
        st = needle__builder_add_file(builder, number, record, needle__buf_bytes(&names), schema, map, err);
    needle__buf_release(&names);
    return st;
}

static needle_status take_files(needle__builder *builder, const needle__merge_input *input, needle_error *err)
{
    const needle__control *control = &needle__builder_job(builder)->control;
    const needle__fragment *fragment = input->fragment;
    needle__object_wave wave = {0};
    needle__fragment_want_files(fragment, &wave);
    needle__object_wave_want(&wave, fragment->objects, fragment->maps.offset, fragment->maps.size);
    NEEDLE__TRY(needle__object_wave_run(&wave, control, err));
    for (uint64_t i = 0, touched = 0; i < fragment->file_count; i++) {
        needle__file_entry file;
        needle__bytes schema, map;
        if (input->numbers[i] == NEEDLE__LEFT_OUT)
            continue;
        NEEDLE__TRY(needle__fragment_file(fragment, i, &file, control, err));
        NEEDLE__TRY(needle__fragment_stored_schema(fragment, file.record->schema, &schema, control, err));
        NEEDLE__TRY(needle__fragment_map(fragment, file.record, &map, control, err));
        uint64_t number = input->numbers[i];
        NEEDLE__TRY(needle__builder_expect(builder, number, err));
        if (input->renamed)
            NEEDLE__TRY(add_renamed(builder, number, *file.record, input->renamed[number], schema, map, err));
        else
            NEEDLE__TRY(
                needle__builder_add_file(builder, number, *file.record, file.names, schema, map, err));
        if ((touched += map.left) >= EVICT_BYTES) {
            needle__object_evict(fragment->objects, fragment->maps.offset, fragment->maps.size);
            touched = 0;
        }
    }
    return NEEDLE_OK;
}

needle_status needle__builder_merge(needle__builder *builder, const needle__merge_input *input,
                                    uint64_t range, uint64_t ranges, needle_error *err)
{
    if (range == 0)
        NEEDLE__TRY(take_files(builder, input, err));
    pass p = {.builder = builder, .input = input, .range = range, .ranges = ranges};
    for (size_t i = 0; i < input->fragment->object_count; i++) {
        for (p.table = 0; p.table < input->fragment->table_count; p.table++) {
            p.postings = needle__fragment_table(input->fragment, i, p.table);
            NEEDLE__TRY(take_table(&p, err));
        }
        needle__object_evict(&input->fragment->objects[i], 0, input->fragment->objects[i].size);
    }
    return NEEDLE_OK;
}

/* Larger spans are left to the pass itself: there, round trips no longer set the pace. */
static void want_some(needle__object_wave *wave, const needle__object *object, uint64_t offset, uint64_t size)
{
    needle__object_wave_want(wave, object, offset, NEEDLE__MIN(size, PREFETCH_BYTES));
}

static needle_status want_directory(const pass *p, needle__object_wave *wave, needle_error *err)
{
    (void)err;
    want_some(wave, p->postings->object, p->postings->directory + 8 * p->first, 8 * (p->last - p->first + 1));
    return NEEDLE_OK;
}

static needle_status want_blocks(const pass *p, needle__object_wave *wave, needle_error *err)
{
    const needle__control *control = &needle__builder_job(p->builder)->control;
    uint64_t last = NEEDLE__MIN(p->last, p->first + PREFETCH_BYTES / 8 - 1);
    needle__span from, to;
    NEEDLE__TRY(needle__postings_block(p->postings, p->first, &from, control, err));
    NEEDLE__TRY(needle__postings_block(p->postings, last, &to, control, err));
    want_some(wave, p->postings->object, from.offset, to.offset + to.size - from.offset);
    return NEEDLE_OK;
}

typedef needle_status (*want_fn)(const pass *p, needle__object_wave *wave, needle_error *err);

static needle_status want_tables(pass p, const needle__fragment *fragment, want_fn want,
                                 needle__object_wave *wave, needle_error *err)
{
    for (size_t i = 0; i < fragment->object_count; i++) {
        for (p.table = 0; p.table < fragment->table_count; p.table++) {
            p.postings = needle__fragment_table(fragment, i, p.table);
            if (p.postings->object->remote && choose_blocks(&p))
                NEEDLE__TRY(want(&p, wave, err));
        }
    }
    return NEEDLE_OK;
}

needle_status needle__builder_prefetch(needle__builder *builder, needle__fragment *const *inputs,
                                       size_t count, uint64_t range, uint64_t ranges, needle_error *err)
{
    static const want_fn rounds[] = {want_directory, want_blocks};
    pass p = {.builder = builder, .range = range, .ranges = ranges};
    needle__object_wave wave = {0};
    for (size_t i = 0; range == 0 && i < count; i++) {
        needle__fragment_want_files(inputs[i], &wave);
        want_some(&wave, inputs[i]->objects, inputs[i]->maps.offset, inputs[i]->maps.size);
    }
    needle_status st = NEEDLE_OK;
    for (size_t round = 0; st == NEEDLE_OK && round < sizeof rounds / sizeof *rounds; round++) {
        for (size_t i = 0; st == NEEDLE_OK && i < count; i++)
            st = want_tables(p, inputs[i], rounds[round], &wave, err);
        st = needle__object_wave_finish(&wave, st, &needle__builder_job(builder)->control, err);
    }
    return st;
}
