#include "lake/maintenance/masking.h"

#include <assert.h>

#include "base/memory.h"
#include "lake/read/damage.h"
#include "lake/read/part_hits.h"
#include "lake/read/part_scan.h"
#include "lake/state/part_stats.h"

/* The mask that this commit gives a part so far; NULL if none. */
static needle__mask *mask_of(const needle__masking *h, int64_t part)
{
    for (size_t i = 0; i < h->mask_count; i++) {
        if (h->masks[i].part == part)
            return &h->masks[i];
    }
    return NULL;
}

needle_status needle__masking_drop_part(needle__masking *h, const needle__part *part, needle_error *err)
{
    needle__mask *mask = mask_of(h, part->id);
    if (!NEEDLE__GROW(h->dropped, h->dropped_capacity, h->dropped_count + 1))
        return needle__no_memory(err);
    h->dropped[h->dropped_count++] = part->id;
    h->rows +=
        mask ? part->rows - needle__row_ranges_rows((needle__row_ranges){mask->row_ranges, mask->range_count})
             : needle__part_visible_rows(part);
    if (mask)
        *mask = h->masks[--h->mask_count];
    return NEEDLE_OK;
}

static bool holds_only(const needle__part *part, needle__bytes packing_key, const needle__bytes *lookup_key)
{
    needle__bytes ends[] = {part->first_key, part->last_key};
    for (size_t i = 0; i < NEEDLE__COUNT(ends); i++) {
        needle__key_pair pair;
        if (!needle__part_stats_next_pair(&ends[i], &pair) ||
            needle__bytes_compare(pair.packing, packing_key) != 0 ||
            (lookup_key && needle__bytes_compare(pair.lookup, *lookup_key) != 0))
            return false;
    }
    return true;
}

static int by_state(const void *left, const void *right)
{
    const needle__found_rows *a = left, *b = right;
    return a->part != b->part ? (a->part > b->part) - (a->part < b->part)
                              : (a->visible_rows > b->visible_rows) - (a->visible_rows < b->visible_rows);
}

static needle_status find_rows(needle__masking *h, const needle__pinned *pinned, needle__live_part *live,
                               needle__bytes packing_key, const needle__bytes *lookup_key,
                               needle__row_ranges *out, const needle__control *control, needle_error *err)
{
    needle__found_rows found_rows = {live->info.id, needle__part_visible_rows(&live->info), {0}};
    const needle__found_rows *known =
        h->recalled > 0 ? bsearch(&found_rows, h->findings, h->recalled, sizeof found_rows, by_state) : NULL;
    if (known) {
        *out = known->rows;
        return NEEDLE_OK;
    }
    needle_status st =
        needle__part_hits_find_rows(pinned, live, packing_key, lookup_key, &h->arena, &found_rows.rows.items,
                                    &found_rows.rows.count, control, err);
    if (needle__damage_is_possible(st))
        st = needle__part_scan_find(pinned, &live->info, packing_key, lookup_key, &h->arena, &found_rows.rows,
                                    control, err);
    NEEDLE__TRY(st);
    if (!NEEDLE__GROW(h->findings, h->finding_capacity, h->finding_count + 1))
        return needle__no_memory(err);
    h->findings[h->finding_count++] = found_rows;
    *out = found_rows.rows;
    return NEEDLE_OK;
}

static needle_status add_tenant(needle__masking *h, needle__bytes *list, needle__bytes key, needle_error *err)
{
    needle__buf longer = {0};
    needle__buf_append(&longer, list->next, list->left);
    needle__buf_varint(&longer, 0); /* bytes shared with the key before */
    needle__buf_sized(&longer, key.next, key.left);
    *list = (needle__bytes){longer.failed ? NULL : needle__arena_copy(&h->arena, longer.data, longer.size),
                            longer.size};
    needle__buf_release(&longer);
    return list->next ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__masking_hide_rows(needle__masking *h, const needle__pinned *pinned,
                                        needle__live_part *live, needle__bytes packing_key,
                                        const needle__bytes *lookup_key, const needle__control *control,
                                        needle_error *err)
{
    const needle__part *part = &live->info;
    needle__row_ranges found;
    if (holds_only(part, packing_key, lookup_key))
        return needle__masking_drop_part(h, part, err);
    NEEDLE__TRY(find_rows(h, pinned, live, packing_key, lookup_key, &found, control, err));
    if (found.count == 0)
        return NEEDLE_OK;

    needle__mask *mask = mask_of(h, part->id),
                 wider = mask ? *mask : (needle__mask){part->id, part->mask, part->mask_count, {0}};
    needle__row_range *row_ranges =
        needle__arena_alloc(&h->arena, wider.range_count + found.count, sizeof *row_ranges);
    if (!row_ranges || (!mask && !NEEDLE__GROW(h->masks, h->mask_capacity, h->mask_count + 1)))
        return needle__no_memory(err);
    memcpy(row_ranges, found.items, found.count * sizeof *row_ranges);
    memcpy(row_ranges + found.count, wider.row_ranges, wider.range_count * sizeof *row_ranges);
    wider =
        (needle__mask){part->id, row_ranges,
                       needle__row_ranges_order(row_ranges, wider.range_count + found.count), wider.tenants};
    assert(needle__part_mask_is_valid(wider.row_ranges, wider.range_count, part->rows));
    if (row_ranges[0].count == part->rows)
        return needle__masking_drop_part(h, part, err);
    NEEDLE__TRY(add_tenant(h, &wider.tenants, packing_key, err));
    *(mask ? mask : &h->masks[h->mask_count++]) = wider;
    h->rows += needle__row_ranges_rows(found);
    return NEEDLE_OK;
}

needle_status needle__masking_commit(needle__masking *h, needle_lake *lake, needle__commit commit,
                                     uint64_t *seq, const needle__control *control, needle_error *err)
{
    needle__commit_result result;
    commit.removed = h->dropped;
    commit.removed_count = h->dropped_count;
    commit.masks = h->masks;
    commit.mask_count = h->mask_count;
    needle_status st = needle__catalog_commit(lake->catalog, &commit, &result, control, err);
    needle__lake_invalidate(lake);
    *seq = result.seq;
    return st;
}

void needle__masking_restart(needle__masking *h)
{
    h->dropped_count = h->mask_count = h->rows = 0;
    h->recalled = h->finding_count;
    if (h->recalled > 0)
        qsort(h->findings, h->recalled, sizeof *h->findings, by_state);
}

void needle__masking_release(needle__masking *h)
{
    free(h->findings);
    needle__arena_release(&h->arena);
    free(h->dropped);
    free(h->masks);
    *h = (needle__masking){0};
}
