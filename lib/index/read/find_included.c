/* A probe is one key's search in one segment. All probes take each step together, so that a remote index
 * needs one round trip for each step, however many keys there are. */
#include "index/read/find_included.h"

#include "base/memory.h"
#include "index/read/snapshot_internal.h"

typedef struct {
    const needle__segment *segment;
    needle__hits *hits;
    size_t fragment;
    uint32_t hash;
    needle__span entries; /* of the hash's bucket */
    uint64_t first_row;   /* of those entries */
} probe;

typedef struct {
    const needle__snapshot *snapshot;
    const needle__included_request *request;
    needle__arena *arena;
    const needle__control *control;
    bool has_columns; /* every column of the request is included */
    probe *probes;
    size_t probe_count, probe_capacity;
    size_t *probed_for;  /* for each fragment: the last key with probes in it, plus 1 */
    needle__hit **order; /* the hits that a probe may replace, by file number */
    size_t order_capacity;
    needle__row_range *stored; /* the row ranges of a posting */
    size_t stored_capacity;
    needle__row_range *found; /* the rows of a hit, as rows of the segment */
    size_t found_count, found_capacity;
} finder;

static bool is_constant(const needle__hit *hit, size_t column)
{
    for (size_t i = 0; i < hit->constant_count; i++) {
        if (hit->constants[i].column == column)
            return true;
    }
    return false;
}

/* A partition value is kept with the file's name, so it need not be included. */
static bool has_columns_of(const finder *f, const needle__hit *hit)
{
    for (size_t i = 0; !f->has_columns && i < f->request->column_count; i++) {
        size_t column = f->request->columns[i];
        if (!f->snapshot->is_included[column] && !is_constant(hit, column))
            return false;
    }
    return true;
}

static needle_status add_probes(finder *f, needle__hits *hits, size_t fragment, uint32_t hash,
                                needle_error *err)
{
    const needle__included *included = &f->snapshot->included[fragment];
    for (const needle__segment_run *run = included->runs; run < included->runs + included->run_count; run++) {
        for (size_t i = needle__segment_run_seek(run, hash);
             i < run->count && run->segments[i].record.first_hash <= hash; i++) {
            if (!NEEDLE__GROW(f->probes, f->probe_capacity, f->probe_count + 1))
                return needle__no_memory(err);
            f->probes[f->probe_count++] = (probe){&run->segments[i], hits, fragment, hash, {0}, 0};
        }
    }
    return NEEDLE_OK;
}

static needle_status list_probes(finder *f, needle_error *err)
{
    f->probed_for =
        needle__arena_alloc(f->arena, f->snapshot->registry.fragment_count, sizeof *f->probed_for);
    if (!f->probed_for)
        return needle__no_memory(err);
    for (size_t key = 0; key < f->request->key_count; key++) {
        needle__hits *hits = &f->request->hits[key];
        for (size_t i = 0; i < hits->count; i++) {
            size_t fragment = hits->items[i].fragment;
            if (f->probed_for[fragment] == key + 1 || !has_columns_of(f, &hits->items[i]))
                continue;
            f->probed_for[fragment] = key + 1;
            NEEDLE__TRY(add_probes(f, hits, fragment, needle__included_hash(f->request->keys[key]), err));
        }
    }
    return NEEDLE_OK;
}

/* The place of the hash's bucket, and of the next bucket, which marks its end. */
static needle__span bucket_span(const probe *p)
{
    const needle__segment_record *record = &p->segment->record;
    uint64_t bucket = needle__segment_bucket_of(record, p->hash);
    return (needle__span){record->buckets.offset + bucket * sizeof(needle__segment_bucket),
                          2 * sizeof(needle__segment_bucket)};
}

static needle_status read_bucket(const finder *f, probe *p, needle_error *err)
{
    const needle__segment_record *record = &p->segment->record;
    needle__segment_bucket buckets[2];
    needle__span span = bucket_span(p);
    needle__bytes bytes;
    NEEDLE__TRY(needle__object_bytes(p->segment->object, span.offset, span.size, &bytes, f->control, err));
    memcpy(buckets, bytes.next, sizeof buckets);
    if (buckets[0].offset > buckets[1].offset || buckets[1].offset > record->entries.size)
        return needle__segment_damaged(p->segment, err);
    p->entries =
        (needle__span){record->entries.offset + buckets[0].offset, buckets[1].offset - buckets[0].offset};
    p->first_row = buckets[0].row;
    return NEEDLE_OK;
}

static needle_status fetch_entries(const finder *f, needle_error *err)
{
    needle__object_wave wave = {0};
    const needle__object *prepared = NULL;
    for (const probe *p = f->probes; p < f->probes + f->probe_count; p++) {
        const needle__object *object = p->segment->object;
        needle__span span = bucket_span(p);
        needle__object_wave_want(&wave, object, span.offset, span.size);
        if (object != prepared)
            needle__object_prepare(object);
        prepared = object;
        if (object->remote)
            needle__object_wave_want(&wave, object, p->segment->record.map.offset,
                                     p->segment->record.map.size);
    }
    needle_status st = needle__object_wave_run(&wave, f->control, err);
    for (probe *p = f->probes; st == NEEDLE_OK && p < f->probes + f->probe_count; p++) {
        st = read_bucket(f, p, err);
        needle__object_wave_want(&wave, p->segment->object, p->entries.offset, p->entries.size);
    }
    return needle__object_wave_finish(&wave, st, f->control, err);
}

/* Leaves `entry` without rows if the segment lacks the hash. */
static needle_status find_entry(const finder *f, const probe *p, needle__segment_entry *entry,
                                needle_error *err)
{
    needle__bytes in;
    uint64_t rows = p->segment->record.rows;
    NEEDLE__TRY(
        needle__object_bytes(p->segment->object, p->entries.offset, p->entries.size, &in, f->control, err));
    for (*entry = (needle__segment_entry){.first_row = p->first_row}; in.left > 0;) {
        if (!needle__segment_next_entry(&in, entry) || entry->first_row > rows ||
            entry->rows > rows - entry->first_row)
            return needle__segment_damaged(p->segment, err);
        if (entry->hash == p->hash)
            return NEEDLE_OK;
    }
    *entry = (needle__segment_entry){0};
    return NEEDLE_OK;
}

/* The search for the rows of one hit among the postings of its file. */
typedef struct {
    needle__hit *hit;
    size_t range;  /* the first of the hit's row ranges that is not found in full */
    uint64_t next; /* the first row that is not found */
} match;

/* Takes the hit's rows from a row range of the lake's file, which the segment holds from `position` on. A row
 * that the segment lacks stops the match for good. */
static bool take_rows(finder *f, match *m, needle__row_range stored, uint64_t position)
{
    const needle__hit *hit = m->hit;
    while (m->range < hit->range_count && m->next >= stored.first && m->next < stored.first + stored.count) {
        uint64_t wanted_end = hit->row_ranges[m->range].first + hit->row_ranges[m->range].count;
        uint64_t end = NEEDLE__MIN(wanted_end, stored.first + stored.count);
        needle__row_range rows = {position + (m->next - stored.first), end - m->next};
        needle__row_range *last = f->found && f->found_count > 0 ? &f->found[f->found_count - 1] : NULL;
        if (last && last->first + last->count == rows.first)
            last->count += rows.count;
        else if (NEEDLE__GROW(f->found, f->found_capacity, f->found_count + 1) && f->found)
            f->found[f->found_count++] = rows;
        else
            return false;
        m->next = end;
        if (end == wanted_end && ++m->range < hit->range_count)
            m->next = hit->row_ranges[m->range].first;
    }
    return true;
}

static needle_status replace_hit(const finder *f, const needle__segment *segment, needle__hit *hit,
                                 needle_error *err)
{
    const needle__hit *origin = needle__arena_copy(f->arena, hit, sizeof *hit);
    const needle__row_range *rows = needle__arena_copy(f->arena, f->found, f->found_count * sizeof *f->found);
    if (!origin || !rows)
        return needle__no_memory(err);
    hit->origin = origin;
    hit->row_ranges = rows;
    hit->range_count = f->found_count;
    hit->map_source = segment->object;
    hit->mapped = segment->object->remote ? NULL : segment->object->base;
    return needle__segment_file(segment, &hit->file, f->control, err);
}

static int compare_file_numbers(const void *left, const void *right)
{
    const needle__hit *a = *(needle__hit *const *)left, *b = *(needle__hit *const *)right;
    return (a->file_number > b->file_number) - (a->file_number < b->file_number);
}

/* Files are nearly always numbered in order of their URIs, which is the order of the hits. */
static needle_status order_hits(finder *f, const probe *p, size_t *count, needle_error *err)
{
    if (!NEEDLE__GROW(f->order, f->order_capacity, p->hits->count))
        return needle__no_memory(err);
    bool ordered = true;
    *count = 0;
    for (needle__hit *hit = p->hits->items; hit < p->hits->items + p->hits->count; hit++) {
        if (hit->fragment != p->fragment || hit->origin || !has_columns_of(f, hit))
            continue;
        ordered &= *count == 0 || f->order[*count - 1]->file_number < hit->file_number;
        f->order[(*count)++] = hit;
    }
    if (!ordered)
        qsort((void *)f->order, *count, sizeof(needle__hit *), compare_file_numbers);
    return NEEDLE_OK;
}

/* Matches a posting's rows, and moves *position past them. `m` has no hit if the posting's file has none. */
static needle_status take_posting(finder *f, const needle__posting *posting, match *m, uint64_t *position,
                                  needle_error *err)
{
    if (!NEEDLE__GROW(f->stored, f->stored_capacity, posting->range_count))
        return needle__no_memory(err);
    needle__posting_row_ranges(posting, f->stored);
    for (size_t i = 0; i < posting->range_count; i++) {
        if (m->hit && !take_rows(f, m, f->stored[i], *position))
            return needle__no_memory(err);
        *position += f->stored[i].count;
    }
    return NEEDLE_OK;
}

static needle_status run_probe(finder *f, const probe *p, needle_error *err)
{
    needle__segment_entry entry;
    size_t count;
    NEEDLE__TRY(find_entry(f, p, &entry, err));
    NEEDLE__TRY(order_hits(f, p, &count, err));
    needle__posting posting = {0};
    uint64_t position = entry.first_row;
    match m = {0};
    for (size_t next = 0; entry.postings.left > 0 && next < count;) {
        if (!needle__posting_next(&entry.postings, false, &posting))
            return needle__segment_damaged(p->segment, err);
        while (next < count && f->order[next]->file_number < posting.file)
            next++;
        needle__hit *hit =
            next < count && f->order[next]->file_number == posting.file ? f->order[next] : NULL;
        if (hit != m.hit) {
            m = (match){hit, 0, hit ? hit->row_ranges->first : 0};
            f->found_count = 0;
        }
        NEEDLE__TRY(take_posting(f, &posting, &m, &position, err));
        if (position - entry.first_row > entry.rows)
            return needle__segment_damaged(p->segment, err);
        if (hit && m.range == hit->range_count) {
            NEEDLE__TRY(replace_hit(f, p->segment, hit, err));
            next++;
        }
    }
    return NEEDLE_OK;
}

static needle_status find(finder *f, needle_error *err)
{
    NEEDLE__TRY(list_probes(f, err));
    NEEDLE__TRY(fetch_entries(f, err));
    for (size_t i = 0; i < f->probe_count; i++)
        NEEDLE__TRY(run_probe(f, &f->probes[i], err));
    return NEEDLE_OK;
}

/* Decoding confirms the object of each hit that it reads, which vouches for the directory too. Here that is
 * needed only to name the cause of a failure. */
static needle_status explain_failure(const finder *f, needle_status st, needle_error *err)
{
    for (size_t i = 0; i < f->probe_count; i++)
        NEEDLE__TRY(needle__object_confirm(f->probes[i].segment->object, NEEDLE_OK, err));
    return st;
}

needle_status needle__snapshot_find_included(const needle__snapshot *snapshot,
                                             const needle__included_request *request, needle__arena *arena,
                                             const needle__control *control, needle_error *err)
{
    if (!snapshot->is_included)
        return NEEDLE_OK;
    finder f = {.snapshot = snapshot, .request = request, .arena = arena, .control = control};
    f.has_columns = true;
    for (size_t i = 0; i < request->column_count; i++)
        f.has_columns &= snapshot->is_included[request->columns[i]];
    needle_status st = find(&f, err);
    if (st == NEEDLE_ECORRUPT)
        st = explain_failure(&f, st, err);
    free(f.probes);
    free((void *)f.order);
    free(f.stored);
    free(f.found);
    return st;
}
