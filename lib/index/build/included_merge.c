#include "index/build/included_merge.h"

#include "base/memory.h"
#include "base/system.h"
#include "index/build/fragment_merge.h"
#include "index/build/segment_scan.h"
#include "index/build/update_merge.h"

typedef struct {
    const needle__included_input *input;
    const needle__segment *segment;
} task;

typedef struct {
    const needle__update *update;
    needle__included_builder *builder;
    uint64_t range, ranges;
    task *tasks;
    size_t task_count, task_capacity;
    pthread_mutex_t lock; /* guards `done` */
    size_t done;
} merge;

/* The copying of one segment. Rows are chosen from a stretch of the segment, and then the stretch is read. */
typedef struct {
    const merge *merge;
    const task *task;
    needle__included_feeder *feeder;
    needle__segment_scan *scan;
    uint64_t most_rows;        /* of a stretch */
    needle__row_range stretch; /* empty if no row is chosen */
    needle__row_range *row_ranges;
    size_t capacity;
    needle__arena arena;
} copier;

static uint64_t range_of(const merge *m, uint32_t hash)
{
    return needle__hash_range((uint64_t)hash << 32, m->ranges);
}

static needle_status flush(copier *c, needle_error *err)
{
    const needle__column *batch;
    if (c->stretch.count == 0)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__segment_scan_read(c->scan, c->stretch, &batch, err));
    c->stretch.count = 0;
    return needle__included_feeder_add(c->feeder, batch, err);
}

/* Chooses rows that the segment holds from `position` on. */
static needle_status choose(copier *c, needle__included_rows chosen, uint64_t position, needle_error *err)
{
    for (uint64_t left = chosen.rows.count; left > 0;) {
        if (position - c->stretch.first >= c->most_rows)
            NEEDLE__TRY(flush(c, err));
        if (c->stretch.count == 0)
            c->stretch.first = position;
        chosen.first = position - c->stretch.first;
        chosen.rows.count = NEEDLE__MIN(left, c->most_rows - chosen.first);
        NEEDLE__TRY(needle__included_feeder_choose(c->feeder, chosen, err));
        c->stretch.count = chosen.first + chosen.rows.count;
        chosen.rows.first += chosen.rows.count;
        position += chosen.rows.count;
        left -= chosen.rows.count;
    }
    return NEEDLE_OK;
}

static needle_status choose_unmasked(copier *c, needle__included_rows stored, const needle__mark *mark,
                                     uint64_t position, needle_error *err)
{
    needle__row_ranges visible = {&stored.rows, 1};
    if (mark)
        NEEDLE__TRY(needle__mark_apply(mark, &visible, &c->arena, err));
    for (size_t i = 0; i < visible.count; i++) {
        needle__included_rows chosen = stored;
        chosen.rows = visible.items[i];
        NEEDLE__TRY(choose(c, chosen, position + (chosen.rows.first - stored.rows.first), err));
    }
    needle__arena_release(&c->arena);
    return NEEDLE_OK;
}

static needle_status take_entry(copier *c, needle__segment_entry entry, needle_error *err)
{
    const needle__included_input *input = c->task->input;
    uint64_t position = entry.first_row, end = entry.first_row + entry.rows;
    for (needle__posting posting = {0}; entry.postings.left > 0;) {
        if (!needle__posting_next(&entry.postings, false, &posting) || posting.file >= input->file_count)
            return needle__segment_damaged(c->task->segment, err);
        if (!NEEDLE__GROW(c->row_ranges, c->capacity, posting.range_count))
            return needle__no_memory(err);
        needle__posting_row_ranges(&posting, c->row_ranges);
        uint64_t number = input->numbers[posting.file];
        const needle__mark *mark = input->marks ? &input->marks[posting.file] : NULL;
        for (size_t i = 0; i < posting.range_count; position += c->row_ranges[i++].count) {
            needle__included_rows stored = {entry.hash, (uint32_t)number, c->row_ranges[i], 0};
            if (stored.rows.count > end - position)
                return needle__segment_damaged(c->task->segment, err);
            if (number != NEEDLE__LEFT_OUT)
                NEEDLE__TRY(choose_unmasked(c, stored, mark, position, err));
        }
    }
    return NEEDLE_OK;
}

static needle_status copy_rows(copier *c, needle_error *err)
{
    const needle__job *job = &c->merge->update->job;
    const needle__segment *segment = c->task->segment;
    const needle__segment_record *record = &segment->record;
    needle__object_wave wave = {0};
    needle__object_wave_want(&wave, segment->object, record->map.offset, record->map.size);
    needle__object_wave_want(&wave, segment->object, record->entries.offset, record->entries.size);
    NEEDLE__TRY(needle__object_wave_run(&wave, &job->control, err));
    needle__bytes in;
    NEEDLE__TRY(needle__object_bytes(segment->object, record->entries.offset, record->entries.size, &in,
                                     &job->control, err));
    NEEDLE__TRY(needle__segment_scan_open(segment, job->store, &job->control, &c->scan, err));
    c->most_rows = needle__segment_batch_rows(segment);
    for (needle__segment_entry entry = {0}; in.left > 0;) {
        if (!needle__segment_next_entry(&in, &entry) || entry.rows > record->rows - entry.first_row)
            return needle__segment_damaged(segment, err);
        if (range_of(c->merge, entry.hash) == c->merge->range)
            NEEDLE__TRY(take_entry(c, entry, err));
    }
    return flush(c, err);
}

static needle_status copy_segment(void *context, size_t number, size_t worker, needle_error *err)
{
    (void)worker;
    merge *m = context;
    copier c = {.merge = m, .task = &m->tasks[number]};
    const needle__segment *segment = c.task->segment;
    needle__field columns = needle__segment_columns(segment);
    needle_status st = needle__included_feeder_open(m->builder, &columns, &c.feeder, err);
    if (st == NEEDLE_OK && c.feeder) {
        needle__object_prepare(segment->object);
        st = needle__object_confirm(segment->object, copy_rows(&c, err), err);
        needle__object_evict(segment->object, segment->record.map.offset, segment->record.map.size);
        needle__object_evict(segment->object, segment->record.entries.offset, segment->record.entries.size);
    }
    needle__segment_scan_close(c.scan);
    needle__included_feeder_close(c.feeder);
    needle__arena_release(&c.arena);
    free(c.row_ranges);
    pthread_mutex_lock(&m->lock);
    needle__control_progress(&m->update->job.control, "include", ++m->done, m->task_count);
    pthread_mutex_unlock(&m->lock);
    return st;
}

static needle_status list_tasks(merge *m, const needle__included_input *input, needle_error *err)
{
    for (size_t i = 0; i < input->included->run_count; i++) {
        const needle__segment_run *run = &input->included->runs[i];
        for (const needle__segment *s = run->segments; s < run->segments + run->count; s++) {
            if (range_of(m, s->record.first_hash) > m->range || range_of(m, s->record.last_hash) < m->range)
                continue;
            if (!NEEDLE__GROW(m->tasks, m->task_capacity, m->task_count + 1))
                return needle__no_memory(err);
            m->tasks[m->task_count++] = (task){input, s};
        }
    }
    return NEEDLE_OK;
}

needle_status needle__included_merge(const needle__update *u, needle__included_builder *builder,
                                     const needle__included_input *inputs, size_t count, uint64_t range,
                                     uint64_t ranges, needle_error *err)
{
    merge m = {
        .update = u, .builder = builder, .range = range, .ranges = ranges, .lock = PTHREAD_MUTEX_INITIALIZER};
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < count; i++)
        st = list_tasks(&m, &inputs[i], err);
    if (st == NEEDLE_OK)
        st = needle__parallel(m.task_count, u->job.threads, copy_segment, &m, err);
    free(m.tasks);
    return st;
}

typedef struct {
    const needle__update *update;
    needle__included_input *inputs;
    size_t count;
} draft_source;

static needle_status feed_draft(void *context, needle__included_builder *builder, needle_error *err)
{
    const draft_source *source = context;
    return needle__included_merge(source->update, builder, source->inputs, source->count, 0, 1, err);
}

needle_status needle__update_merge_included(needle__update *u, const needle__live_file *const *files,
                                            size_t count, needle_error *err)
{
    if (!needle__settings_include(&u->next.settings))
        return NEEDLE_OK;
    uint64_t **numbers;
    draft_source draft = {u, needle__arena_alloc(&u->arena, u->member_count, sizeof *draft.inputs), 0};
    if (!draft.inputs)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__update_renumber(u, files, count, &numbers, err));
    for (size_t i = 0; i < u->member_count; i++) {
        const needle__draft_fragment *member = &u->members[i];
        if (numbers[i])
            draft.inputs[draft.count++] = (needle__included_input){
                member->included, member->fragment->file_count, numbers[i], member->marks};
    }
    needle__included_source source = {feed_draft, &draft, 0};
    for (size_t i = 0; i < count; i++)
        source.rows += files[i] ? files[i]->entry.record->rows : 0;
    return needle__included_build(u, &source, err);
}
