#include "query/sweep/sweep_plan.h"
#include "query/inner.h"

#include <assert.h>

#include "base/memory.h"
#include "query/cache/row_cache.h"
#include "query/slice.h"
#include "query/sweep/row_union.h"
#include "query/sweep/stretch.h"

enum { SWEEP_ROWS = 8 << 20, FIRST_SLOTS = 64 };

#define SWEEP_DECODED_BYTES ((uint64_t)4 << 30) /* which bounds the temporary file */

/* A file that some of the sweep's units read. */
typedef struct {
    const needle__unit *first; /* the first of them */
    needle__row_cost cost;
    uint32_t unit_count;
    uint32_t start; /* of its units in `by_file` */
} swept_file;

typedef struct {
    needle_query *query;
    needle__sweep *sweep;
    swept_file *files;
    size_t file_count;
    size_t file_capacity;
    uint32_t *slots; /* a hash table of the files: a position in `files` plus 1, or 0 */
    size_t slot_count;
    needle__buf file_of; /* uint32 for each unit: its file, if it has places */
    needle__buf starts;  /* becomes the sweep's */
    uint32_t *by_file;   /* the units that have places, counted from the sweep's first, file by file */
    uint64_t rows;
    uint64_t reach; /* the rows of the pages that the units would decode, each for itself */
    needle__row_union set;
} planner;

/* Included rows of many lake files share a map, but a pass gives all rows of a file the constants of one hit.
 * So where the query reads a constant, this tells those lake files apart. */
static const uint8_t *constants_source(const planner *p, const needle__hit *hit)
{
    if (hit->origin && needle__shape_reads_constant(&p->query->shape, hit))
        return hit->origin->file.map.next;
    return NULL;
}

/* A snapshot holds each file's map once, so its address names the file. */
static uint32_t *find_slot(const planner *p, const needle__hit *hit)
{
    const uint8_t *map = hit->file.map.next, *source = constants_source(p, hit);
    for (uint64_t at = ((uintptr_t)map + (uintptr_t)source) * 0x9e3779b97f4a7c15 >> 32;; at++) {
        uint32_t *slot = &p->slots[at & (p->slot_count - 1)];
        const needle__hit *other = *slot > 0 ? p->files[*slot - 1].first->hit : NULL;
        if (!other || (other->file.map.next == map && constants_source(p, other) == source))
            return slot;
    }
}

static bool grow_slots(planner *p)
{
    free(p->slots);
    p->slot_count = NEEDLE__MAX(p->slot_count * 4, FIRST_SLOTS);
    p->slots = needle__calloc(p->slot_count, sizeof *p->slots);
    for (size_t i = 0; p->slots && i < p->file_count; i++)
        *find_slot(p, p->files[i].first->hit) = (uint32_t)i + 1;
    return p->slots != NULL;
}

/* Returns NULL when out of memory. */
static swept_file *find_file(planner *p, const needle__unit *unit)
{
    if (p->file_count * 2 >= p->slot_count && !grow_slots(p))
        return NULL;
    uint32_t *slot = find_slot(p, unit->hit);
    if (*slot > 0)
        return &p->files[*slot - 1];
    if (!NEEDLE__GROW(p->files, p->file_capacity, p->file_count + 1))
        return NULL;
    p->files[p->file_count] =
        (swept_file){.first = unit, .cost = needle__slice_row_cost(p->query, unit, unit->row_ranges->first)};
    *slot = (uint32_t)++p->file_count;
    return &p->files[*slot - 1];
}

/* About how many rows the pages hold in which some rows lie. */
static uint64_t reach_of(needle__row_ranges ranges, uint64_t page_rows)
{
    uint64_t reach = 0;
    for (size_t r = 0; r < ranges.count; r++) {
        uint64_t gap = page_rows;
        if (r > 0)
            gap = ranges.items[r].first - ranges.items[r - 1].first - ranges.items[r - 1].count;
        reach += NEEDLE__MIN(gap, page_rows) + ranges.items[r].count;
    }
    return reach;
}

bool needle__sweep_may_pay(needle_query *q)
{
    if (q->answer_count > 1)
        return true;
    const needle__unit *unit = &q->units[q->next_unit];
    if (q->next_unit + 1 == q->unit_count || unit[1].hit != unit->hit || q->slice_rows > 0)
        return false;
    /* A memory budget has no room for a sweep, and a limit may end the query after any unit. */
    if (q->provider.memory_bytes || unit->answer->quota != UINT64_MAX || q->next_unit < q->wave.end_unit)
        return false;
    uint64_t first = unit->row_ranges->first, next = unit[1].row_ranges->first;
    return next > first && needle__slice_row_cost(q, unit, first).page_rows >= 2 * (next - first);
}

/* The rows of a single answer need no reordering, so its sweep keeps to one file, and to memory. */
static bool has_room(const planner *p, uint64_t bytes)
{
    const needle_query *q = p->query;
    const needle__sweep *sweep = p->sweep;
    if (sweep->end_unit == q->unit_count || p->rows >= (sweep->most_rows ? sweep->most_rows : SWEEP_ROWS))
        return false;
    if (q->answer_count > 1)
        return bytes < SWEEP_DECODED_BYTES;
    return bytes < NEEDLE__SWEEP_BYTES / 2 &&
           q->units[sweep->end_unit].hit == q->units[sweep->first_unit].hit;
}

static needle_status take_units(planner *p, needle_error *err)
{
    const needle_query *q = p->query;
    needle__sweep *sweep = p->sweep;
    uint64_t bytes = 0;
    uint32_t start = 0;
    needle__buf_append(&p->starts, &start, sizeof start);
    sweep->first_unit = sweep->end_unit = q->next_unit;
    while (has_room(p, bytes)) {
        const needle__unit *unit = &q->units[sweep->end_unit++];
        uint32_t number = 0;
        NEEDLE__TRY(needle__query_use_map(p->query, unit->hit, err));
        if (needle__unit_wanted(unit, q) && !needle__row_cache_spares_reads(p->query, unit)) {
            swept_file *file = find_file(p, unit);
            if (!file)
                return needle__no_memory(err);
            number = (uint32_t)(file - p->files);
            file->unit_count++;
            p->rows += unit->rows;
            p->reach +=
                reach_of((needle__row_ranges){unit->row_ranges, unit->range_count}, file->cost.page_rows);
            bytes += unit->rows * file->cost.decoded;
        }
        start = (uint32_t)p->rows;
        needle__buf_append(&p->file_of, &number, sizeof number);
        needle__buf_append(&p->starts, &start, sizeof start);
    }
    NEEDLE__TRY(needle__buf_status(&p->file_of, err));
    return needle__buf_status(&p->starts, err);
}

static bool shares_a_file(const planner *p)
{
    for (size_t i = 0; i < p->file_count; i++) {
        if (p->files[i].unit_count > 1)
            return true;
    }
    return false;
}

static needle_status group_by_file(planner *p, needle_error *err)
{
    const uint32_t *file_of = (const uint32_t *)p->file_of.data, *starts = (const uint32_t *)p->starts.data;
    uint32_t end = 0;
    for (size_t i = 0; i < p->file_count; i++) {
        end += p->files[i].unit_count;
        p->files[i].start = end;
    }
    p->by_file = needle__malloc(end * sizeof *p->by_file);
    if (!p->by_file)
        return needle__no_memory(err);
    for (size_t i = p->sweep->end_unit - p->sweep->first_unit; i-- > 0;) {
        if (starts[i] < starts[i + 1])
            p->by_file[--p->files[file_of[i]].start] = (uint32_t)i;
    }
    return NEEDLE_OK;
}

/* The pass returns every column of the query's `work`, in stored order, and filters nothing. */
static needle_status shape_pass(const needle_query *q, needle_query *pass, needle_error *err)
{
    needle__columns work = {q->shape.columns, q->shape.work.child_count};
    NEEDLE__TRY(needle__shape_init(&pass->shape, &pass->arena, q->provider.table, work, (needle__columns){0},
                                   false, err));
    /* An expression must see each row's own key. */
    pass->shape.key_is_value = q->shape.key_is_value && !pass->shape.operands;
    pass->shape.warned = q->shape.warned;
    return NEEDLE_OK;
}

static needle_status open_pass(planner *p, needle_error *err)
{
    const needle_query *q = p->query;
    needle__sweep *sweep = p->sweep;
    NEEDLE__TRY(needle__inner_open(q, p->file_count, &sweep->pass, err));
    needle_query *pass = sweep->pass;
    pass->is_pass = true;
    pass->by_key = false; /* its rows are those of many keys */
    sweep->payers = needle__arena_alloc(&pass->arena, p->file_count, sizeof(needle__answer *));
    sweep->places = needle__malloc(p->rows * sizeof *sweep->places);
    if (!sweep->payers || !sweep->places)
        return needle__no_memory(err);
    return shape_pass(q, pass, err);
}

/* Gives the pass its units, and each row of the sweep's units its place among their rows. */
static needle_status fill_pass(planner *p, uint64_t *reach, needle_error *err)
{
    needle__sweep *sweep = p->sweep;
    const needle__unit *units = p->query->units + sweep->first_unit;
    const uint32_t *starts = (const uint32_t *)p->starts.data;
    uint32_t base = 0;
    for (size_t f = 0; f < p->file_count; f++) {
        const swept_file *file = &p->files[f];
        const uint32_t *chosen = p->by_file + file->start;
        if (!needle__row_union_make(&p->set, units, chosen, file->unit_count))
            return needle__no_memory(err);
        for (size_t i = 0; i < file->unit_count; i++)
            needle__row_union_places(&p->set, &units[chosen[i]], base, sweep->places + starts[chosen[i]]);
        base += p->set.rows;

        needle__row_ranges ranges = needle__row_union_ranges(&p->set);
        needle__answer *answer = &sweep->pass->answers[f];
        NEEDLE__TRY(needle__query_use_map(p->query, file->first->hit, err));
        sweep->payers[f] = file->first->answer;
        *answer = (needle__answer){.text = file->first->answer->text, .quota = UINT64_MAX};
        *reach += reach_of(ranges, file->cost.page_rows);
        NEEDLE__TRY(needle__stretch_add_all(sweep->pass, answer, file->first->hit, ranges, file->cost, err));
    }
    return NEEDLE_OK;
}

static needle_status plan(planner *p, needle_error *err)
{
    needle__sweep *sweep = p->sweep;
    uint64_t reach = 0;
    NEEDLE__TRY(take_units(p, err));
    if (!shares_a_file(p))
        return NEEDLE_OK;
    NEEDLE__TRY(group_by_file(p, err));
    NEEDLE__TRY(open_pass(p, err));
    NEEDLE__TRY(fill_pass(p, &reach, err));
    assert(sweep->pass->unit_count > 0);
    /* Keys that have pages to themselves stream better on their own, with nothing to hold or to copy. */
    if (p->reach < reach + reach / 8)
        return NEEDLE_OK;
    sweep->starts = (uint32_t *)p->starts.data;
    p->starts = (needle__buf){0};
    sweep->reading = true;
    return NEEDLE_OK;
}

needle_status needle__sweep_plan(needle_query *q, needle__sweep *sweep, needle_error *err)
{
    planner p = {.query = q, .sweep = sweep};
    needle_status st = plan(&p, err);
    free(p.files);
    free(p.slots);
    free(p.by_file);
    needle__buf_release(&p.file_of);
    needle__buf_release(&p.starts);
    needle__row_union_release(&p.set);
    return needle__query_leave_map(q, st, err);
}
