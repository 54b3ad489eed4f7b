#include "index/read/find.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "column/names.h"
#include "index/format/covering.h"

typedef struct {
    needle__snapshot *snapshot;
    needle__arena *arena;
    const needle__control *control;
    const needle__bytes *keys; /* NULL unless the search is for whole keys */
} finder;

static bool same_file(const needle__found *a, const needle__found *b)
{
    return a->key == b->key && a->fragment == b->fragment && a->posting.file == b->posting.file;
}

static needle_status fetch_files(const finder *f, const needle__found_list *found, needle_error *err)
{
    const needle__snapshot *s = f->snapshot;
    needle__object_wave wave = {0};
    for (const needle__found *p = found->items; p < found->items + found->count; p++)
        needle__fragment_want_record(s->fragments[p->fragment], p->posting.file, &wave);
    needle__object_wave_want(&wave, &s->state.object, s->state.marks.offset, s->state.marks.size);
    needle_status st = needle__object_wave_run(&wave, f->control, err);
    for (const needle__found *p = found->items; st == NEEDLE_OK && p < found->items + found->count; p++) {
        const needle__fragment *fragment = s->fragments[p->fragment];
        needle__mark mark;
        if (p > found->items && same_file(p - 1, p))
            continue;
        st = needle__state_mark(&s->state, fragment->objects->id, p->posting.file, &mark, &wave, f->control,
                                err);
        if (st == NEEDLE_OK && !mark.dropped)
            st = needle__fragment_want_file(fragment, p->posting.file, &wave, f->control, err);
    }
    return needle__object_wave_finish(&wave, st, f->control, err);
}

/* A Hive folder outranks a file's own column, but a table's partition value does not. */
static needle_status set_constants(const finder *f, needle__bytes values, needle__hit *hit, needle_error *err)
{
    const needle__table *table = &f->snapshot->table;
    needle__partition_value value;
    size_t most = 0;
    for (needle__bytes rest = values; needle__fragment_next_value(&rest, &value);)
        most++;
    if (most == 0)
        return NEEDLE_OK;
    needle__constant *constants = needle__arena_alloc(f->arena, most, sizeof *constants);
    if (!constants)
        return needle__no_memory(err);
    while (needle__fragment_next_value(&values, &value)) {
        needle__field wanted = {.name = value.name, .id = value.id, .has_id = true};
        bool outranks = table->match == NEEDLE__BY_NAME && !f->snapshot->registry.settings.exact;
        ptrdiff_t column = outranks ? needle__name_find(table->schema, value.name)
                                    : needle__field_pair(table->schema, &wanted, table->match);
        if (column >= 0 &&
            (outranks || needle__field_pair(&hit->file.schema->root, &wanted, table->match) < 0))
            constants[hit->constant_count++] = (needle__constant){(size_t)column, value.text};
    }
    hit->constants = constants;
    return NEEDLE_OK;
}

static needle_status set_file(const finder *f, const needle__found *found, needle__hit *hit,
                              needle_error *err)
{
    needle__fragment *fragment = f->snapshot->fragments[found->fragment];
    needle__file_entry file;
    NEEDLE__TRY(needle__fragment_file(fragment, found->posting.file, &file, f->control, err));
    NEEDLE__TRY(needle__fragment_map(fragment, file.record, &hit->file.map, f->control, err));
    NEEDLE__TRY(needle__fragment_schema(fragment, file.record->schema, &hit->file.schema, f->control, err));
    const needle__row_range *last = &hit->row_ranges[hit->range_count - 1];
    if (last->first + last->count > file.record->rows)
        return needle__object_damaged(fragment->objects, "postings lie past a file's end", err);
    needle__fragment_file_identity(&file, &hit->file.identity);
    /* All but the map is copied, so that it stays as it is once the fragment is confirmed. */
    hit->file.uri = needle__arena_text(f->arena, file.uri);
    file.values.next = needle__arena_copy(f->arena, file.values.next, file.values.left);
    if (!hit->file.uri || !file.values.next)
        return needle__no_memory(err);
    hit->map_source = fragment->objects;
    hit->fragment = found->fragment;
    hit->file_number = found->posting.file;
    hit->file.rows = file.record->rows;
    hit->min_ms = file.record->min_ms;
    hit->max_ms = file.record->max_ms;
    hit->null_times = file.record->flags & NEEDLE__FILE_NULL_TIMES;
    return set_constants(f, file.values, hit, err);
}

static needle_status set_covering(const finder *f, const needle__found *postings, size_t count,
                                  needle__hit *hit, needle_error *err)
{
    needle__bytes *stored = needle__arena_alloc(f->arena, 1, sizeof *stored);
    if (!stored)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(needle__covering_combine(&f->snapshot->registry.settings, stored,
                                             postings[i].posting.covering, f->arena, err));
    stored->next = needle__arena_copy(f->arena, stored->next, stored->left);
    if (!stored->next)
        return needle__no_memory(err);
    needle__bytes rest = *stored;
    needle__time_bounds times;
    if (!needle__covering_times(&rest, &times))
        return needle__object_damaged(f->snapshot->fragments[postings->fragment]->objects, "bad postings",
                                      err);
    hit->covering = stored;
    hit->min_ms = times.min_ms;
    hit->max_ms = times.max_ms;
    hit->null_times = times.nulls;
    return NEEDLE_OK;
}

/* A file that is marked `unchecked` may hold rows of forgotten keys, which no mask hides. A lookup by key can
 * still tell its own rows from those, unless a row may have several keys. */
static needle_status admit_unchecked(const finder *f, const needle__found *found, bool *visible,
                                     needle_error *err)
{
    needle__forgotten forgotten;
    NEEDLE__TRY(needle__state_forgotten(&f->snapshot->state, &forgotten, f->control, err));
    *visible = !f->keys || !needle__forgotten_find(&forgotten, f->keys[found->key]);
    if (*visible && (!f->keys || f->snapshot->table.key_is_derived))
        return needle__fail(
            err, NEEDLE_ESTALE,
            "stale: a file had changed or was gone when a key was forgotten; update the index");
    return NEEDLE_OK;
}

/* Leaves `hit` as it is if none of the rows of these postings, all of one file, is visible. */
static needle_status make_hit(const finder *f, const needle__found *postings, size_t count, needle__hit *hit,
                              needle_error *err)
{
    needle__mark mark;
    NEEDLE__TRY(needle__snapshot_mark(f->snapshot, postings->fragment, postings->posting.file, &mark,
                                      f->control, err));
    bool shown = !mark.dropped;
    if (shown && mark.unchecked)
        NEEDLE__TRY(admit_unchecked(f, postings, &shown, err));
    if (!shown)
        return NEEDLE_OK;
    size_t range_count = 0;
    bool unconfirmed = false;
    for (size_t i = 0; i < count; i++) {
        range_count += postings[i].posting.range_count;
        unconfirmed |= postings[i].unconfirmed;
    }
    needle__row_range *row_ranges = needle__arena_alloc(f->arena, range_count, sizeof *row_ranges);
    if (!row_ranges)
        return needle__no_memory(err);
    for (size_t i = 0, at = 0; i < count; at += postings[i++].posting.range_count)
        needle__posting_row_ranges(&postings[i].posting, row_ranges + at);
    needle__row_ranges visible = {row_ranges, count > 1 ? needle__row_ranges_order(row_ranges, range_count)
                                                        : range_count};
    NEEDLE__TRY(needle__mark_apply(&mark, &visible, f->arena, err));
    if (visible.count == 0)
        return NEEDLE_OK;

    hit->unconfirmed = unconfirmed;
    hit->mixed = unconfirmed && count > 1;
    hit->row_ranges = visible.items;
    hit->range_count = visible.count;
    hit->rows = needle__row_ranges_rows(visible);
    NEEDLE__TRY(set_file(f, postings, hit, err));
    return postings->posting.covering.left > 0 ? set_covering(f, postings, count, hit, err) : NEEDLE_OK;
}

static int compare_hits(const void *left, const void *right)
{
    const needle__hit *a = left, *b = right;
    return strcmp(a->file.uri, b->file.uri);
}

static needle_status make_hits(const finder *f, const needle__found *postings, size_t count,
                               needle__hits *out, needle_error *err)
{
    size_t files = 1;
    for (size_t i = 1; i < count; i++)
        files += !same_file(&postings[i - 1], &postings[i]);
    out->items = needle__arena_alloc(f->arena, files, sizeof *out->items);
    if (!out->items)
        return needle__no_memory(err);
    bool ordered = true;
    for (size_t first = 0, end; first < count; first = end) {
        for (end = first + 1; end < count && same_file(&postings[first], &postings[end]);)
            end++;
        needle__hit *hit = &out->items[out->count];
        NEEDLE__TRY(make_hit(f, postings + first, end - first, hit, err));
        if (hit->rows > 0 && out->count++ > 0)
            ordered &= compare_hits(hit - 1, hit) < 0;
    }
    if (!ordered)
        qsort(out->items, out->count, sizeof *out->items, compare_hits);
    return NEEDLE_OK;
}

/* A state with no marks has not been read. */
static needle_status confirm(const needle__snapshot *s, needle_status so_far, needle_error *err)
{
    if (s->state.marks.size > 0)
        return needle__snapshot_confirm(s, so_far, err);
    for (size_t i = 0; i < s->registry.fragment_count; i++) {
        for (size_t j = 0; j < s->fragments[i]->object_count; j++)
            NEEDLE__TRY(needle__object_confirm(&s->fragments[i]->objects[j], NEEDLE_OK, err));
    }
    return so_far;
}

/* Takes `found` over. */
static needle_status finish(const finder *f, needle_status st, needle__found_list *found, needle__hits *out,
                            needle_error *err)
{
    if (st == NEEDLE_OK && found->count > 0 && f->snapshot->state.object.remote)
        st = fetch_files(f, found, err);
    for (size_t first = 0, end; st == NEEDLE_OK && first < found->count; first = end) {
        size_t key = found->items[first].key;
        for (end = first + 1; end < found->count && found->items[end].key == key;)
            end++;
        st = make_hits(f, found->items + first, end - first, &out[key], err);
    }
    free(found->items);
    return confirm(f->snapshot, st, err);
}

static size_t table_of(const needle__snapshot *snapshot, const needle__dimension *dimension)
{
    return dimension ? NEEDLE__TABLE_DIMENSIONS + (size_t)(dimension - snapshot->table.dimensions)
                     : NEEDLE__TABLE_KEYS;
}

needle_status needle__snapshot_find(needle__snapshot *snapshot, const needle__dimension *dimension,
                                    const needle__bytes *keys, size_t key_count, needle__arena *arena,
                                    needle__hits *out, const needle__control *control, needle_error *err)
{
    for (size_t i = 0; i < key_count; i++)
        out[i] = (needle__hits){0};
    needle__found_list found = {0};
    needle_status st = needle__snapshot_probe(snapshot, table_of(snapshot, dimension), keys, key_count,
                                              &found, control, err);
    return finish(&(finder){snapshot, arena, control, dimension ? NULL : keys}, st, &found, out, err);
}

/* Release 0.1.0 wrote no table of leading parts, so there the whole keys are passed over. */
static size_t table_of_ranges(const needle__snapshot *snapshot, const needle__dimension *dimension)
{
    const needle__settings *settings = &snapshot->registry.settings;
    return dimension || settings->exact ? table_of(snapshot, dimension)
                                        : needle__table_of_leading_parts(settings);
}

needle_status needle__snapshot_find_range(needle__snapshot *snapshot, const needle__dimension *dimension,
                                          const needle__key_interval *interval, needle__arena *arena,
                                          needle__hits *out, const needle__control *control,
                                          needle_error *err)
{
    assert(dimension ? dimension->sorted : snapshot->table.key_count > 1);
    *out = (needle__hits){0};
    needle__found_list found = {0};
    needle_status st = needle__snapshot_probe_range(snapshot, table_of_ranges(snapshot, dimension), interval,
                                                    &found, control, err);
    return finish(&(finder){snapshot, arena, control, NULL}, st, &found, out, err);
}

needle_status needle__snapshot_hits(needle__snapshot *snapshot, needle__found_list *found,
                                    needle__arena *arena, needle__hits *out, needle_error *err)
{
    *out = (needle__hits){0};
    needle__probe_sort(found);
    needle_status st = finish(&(finder){snapshot, arena, NULL, NULL}, NEEDLE_OK, found, out, err);
    *found = (needle__found_list){0};
    return st;
}

needle_status needle__snapshot_covering(const needle__snapshot *snapshot, const needle__hit *hit,
                                        needle__covering_fn visit, void *context, needle_error *err)
{
    char count[24];
    int size = snprintf(count, sizeof count, "%" PRIu64, hit->rows);
    visit(context, "value_count", (needle_text){count, (size_t)size});
    if (!hit->covering)
        return NEEDLE_OK;
    return needle__covering_visit(&snapshot->registry.settings, snapshot->paths,
                                  *(const needle__bytes *)hit->covering, hit->rows, visit, context, err);
}
