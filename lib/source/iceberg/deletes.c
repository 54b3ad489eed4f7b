#include "source/iceberg/deletes.h"

#include <pthread.h>

#include "base/memory.h"
#include "source/iceberg/delete_files.h"

/* What one group of delete files, or one Puffin file, has loaded. */
typedef struct {
    pthread_mutex_t loading;
    bool ready;
    size_t users;
    size_t bytes;
    needle__ice_delete_set loaded;
} slot;

struct needle__ice_deletes {
    const needle__ice_table *table;
    const needle__ice_delete_index *delete_index;
    needle__hash_map puffins; /* path -> the slot that its vectors share */
    pthread_mutex_t lock;     /* for the two counts, and each slot's */
    size_t bytes;
    size_t budget;
    size_t slot_count;
    slot slots[]; /* one for each group */
};

typedef struct {
    needle__ice_deletes *deletes;
    const needle__source_file *file;
    needle__buf ranges;
} request;

static void empty_slot(slot *s)
{
    needle__arena_release(&s->loaded.keys);
    needle__hash_map_release(&s->loaded.map);
    needle__buf_release(&s->loaded.data);
    s->ready = false;
}

needle_status needle__ice_deletes_open(const needle__ice_table *table,
                                       const needle__ice_delete_index *delete_index, size_t budget,
                                       needle__ice_deletes **out, needle_error *err)
{
    needle__ice_deletes *d = *out =
        needle__calloc(1, sizeof *d + delete_index->group_count * sizeof *d->slots);
    if (!d)
        return needle__no_memory(err);
    *d = (needle__ice_deletes){.table = table, .delete_index = delete_index, .budget = budget};
    pthread_mutex_init(&d->lock, NULL);
    for (size_t i = 0; i < delete_index->group_count; i++) {
        const needle__ice_entry *first = delete_index->groups[i].members->entry;
        pthread_mutex_init(&d->slots[d->slot_count++].loading, NULL);
        if (first->content == NEEDLE__ICE_VECTOR &&
            !needle__hash_map_add(&d->puffins, needle__hash_key(first->path), (int64_t)i)) {
            needle__ice_deletes_close(d);
            *out = NULL;
            return needle__no_memory(err);
        }
    }
    return NEEDLE_OK;
}

void needle__ice_deletes_close(needle__ice_deletes *deletes)
{
    if (!deletes)
        return;
    for (size_t i = 0; i < deletes->slot_count; i++) {
        empty_slot(&deletes->slots[i]);
        pthread_mutex_destroy(&deletes->slots[i].loading);
    }
    needle__hash_map_release(&deletes->puffins);
    pthread_mutex_destroy(&deletes->lock);
    free(deletes);
}

/* Evicts only to make room for a load, so that a group beyond the budget still serves all its files. */
static void enter_slot(needle__ice_deletes *d, slot *s)
{
    pthread_mutex_lock(&d->lock);
    s->users++;
    bool evict = s->bytes == 0 && d->bytes > d->budget;
    for (size_t i = 0; evict && i < d->slot_count; i++) {
        slot *other = &d->slots[i];
        if (other->users == 0 && other->bytes > 0) {
            empty_slot(other);
            d->bytes -= other->bytes;
            other->bytes = 0;
        }
    }
    pthread_mutex_unlock(&d->lock);
}

static void leave_slot(needle__ice_deletes *d, slot *s)
{
    pthread_mutex_lock(&d->lock);
    s->users--;
    pthread_mutex_unlock(&d->lock);
}

static needle_status load_group(const needle__ice_table *table, const needle__ice_group *group,
                                needle__ice_delete_set *into, needle_error *err)
{
    for (size_t i = 0; i < group->needed; i++) {
        const needle__ice_entry *entry = group->members[i].entry;
        NEEDLE__TRY(needle__control_check(table->control, err));
        if (entry->content == NEEDLE__ICE_VECTOR)
            return needle__ice_puffin_load(table, entry, into, err);
        NEEDLE__TRY(entry->content == NEEDLE__ICE_EQUALITY
                        ? needle__ice_equality_load(table, entry, into, err)
                        : needle__ice_positions_load(table, entry, into, err));
    }
    return NEEDLE_OK;
}

static needle_status fill_slot(needle__ice_deletes *d, slot *s, const needle__ice_group *group,
                               needle_error *err)
{
    needle_status st = load_group(d->table, group, &s->loaded, err);
    if (st != NEEDLE_OK) {
        empty_slot(s);
        return needle__error_prefix(err, st, "delete file");
    }
    s->ready = true;
    pthread_mutex_lock(&d->lock);
    s->bytes =
        s->loaded.keys.total + s->loaded.map.capacity * sizeof(needle__hash_pair) + s->loaded.data.capacity;
    d->bytes += s->bytes;
    pthread_mutex_unlock(&d->lock);
    return NEEDLE_OK;
}

static needle_status apply_slot(request *r, const slot *s, const needle__ice_entry *first, needle_error *err)
{
    if (first->content == NEEDLE__ICE_VECTOR)
        return needle__ice_puffin_apply(&s->loaded, first, &r->ranges, err);
    if (first->content == NEEDLE__ICE_EQUALITY)
        return needle__ice_equality_apply(r->deletes->table, &s->loaded, first, r->file, &r->ranges, err);
    needle__ice_positions_apply(&s->loaded, r->file->detail, &r->ranges);
    return NEEDLE_OK;
}

/* What is loaded carries its sequence numbers, so `count` is not needed. */
static needle_status apply_group(void *context, needle__ice_group *group, size_t count, needle_error *err)
{
    (void)count;
    request *r = context;
    needle__ice_deletes *d = r->deletes;
    const needle__ice_entry *first = group->members->entry;
    slot *s = &d->slots[first->content == NEEDLE__ICE_VECTOR
                            ? needle__hash_map_find(&d->puffins, needle__hash_key(first->path))->value
                            : group - d->delete_index->groups];
    enter_slot(d, s);
    pthread_mutex_lock(&s->loading);
    needle_status st = s->ready ? NEEDLE_OK : fill_slot(d, s, group, err);
    pthread_mutex_unlock(&s->loading);
    if (st == NEEDLE_OK)
        st = apply_slot(r, s, first, err);
    leave_slot(d, s);
    return st;
}

static int compare_ranges(const void *left, const void *right)
{
    const needle__row_range *a = left, *b = right;
    return (a->first > b->first) - (a->first < b->first);
}

/* Sorts ranges, joins those that touch, and leaves out positions that the file does not have. */
static size_t tidy(needle__row_range *ranges, size_t count, uint64_t rows)
{
    size_t kept = 0;
    qsort(ranges, count, sizeof *ranges, compare_ranges);
    for (size_t i = 0; i < count && ranges[i].first < rows; i++) {
        uint64_t end = NEEDLE__MIN(ranges[i].first + ranges[i].count, rows);
        needle__row_range *last = kept > 0 ? &ranges[kept - 1] : NULL;
        if (last && ranges[i].first <= last->first + last->count)
            last->count = NEEDLE__MAX(last->count, end - last->first);
        else
            ranges[kept++] = (needle__row_range){ranges[i].first, end - ranges[i].first};
    }
    return kept;
}

needle_status needle__ice_deleted_rows(needle__ice_deletes *deletes, const needle__source_file *file,
                                       needle__row_range **ranges, size_t *count, needle_error *err)
{
    request r = {.deletes = deletes, .file = file};
    *ranges = NULL;
    *count = 0;
    needle_status st = needle__ice_match(deletes->delete_index, file->detail, apply_group, &r, err);
    if (st == NEEDLE_OK && (r.ranges.failed || !needle__buf_reserve(&r.ranges, 0)))
        st = needle__no_memory(err);
    if (st != NEEDLE_OK) {
        needle__buf_release(&r.ranges);
        return st;
    }
    *ranges = (needle__row_range *)(void *)r.ranges.data;
    *count = tidy(*ranges, r.ranges.size / sizeof **ranges, file->rows > 0 ? file->rows : UINT64_MAX);
    return NEEDLE_OK;
}
