#include "lake/maintenance/salvage_rows.h"

#include "base/memory.h"
#include "lake/read/damage.h"
#include "lake/read/part_read.h"
#include "lake/read/part_scan.h"

/* Trying each row of a large damaged area would take hours on an object store. So after n consecutive bad
 * rows, a row range of up to n / STREAK_SHARE rows counts as bad if its last row is bad. */
enum { STREAK_SHARE = 64, READ_SHARE = 8 };

#define ALL_GROUPS SIZE_MAX

static void stop_reading(void *self)
{
    needle__salvage_rows *t = self;
    if (t->reading.close)
        t->reading.close(t->reading.self);
    t->reading = (needle__batches){0};
}

static needle_status start_reading(needle__salvage_rows *t, needle__sound_rows at, needle_error *err)
{
    stop_reading(t);
    t->range = (needle__row_range){at.rows.first - at.file_start, at.rows.count};
    needle__hit hit = {.file = *at.file,
                       .row_ranges = &t->range,
                       .range_count = 1,
                       .rows = at.rows.count,
                       .min_ms = t->part->min_ms,
                       .max_ms = t->part->max_ms,
                       .null_times = t->part->null_times};
    needle__part_read_options options = {
        .memory_bytes = t->budget->memory_bytes / READ_SHARE + 1, .control = t->budget->control, .hit = &hit};
    return needle__part_read_open(t->pinned, NULL, 0, &options, &t->reading, err);
}

static needle_status try_rows(needle__salvage_rows *t, needle__sound_rows at, bool *sound, needle_error *err)
{
    needle__column *batch = NULL;
    NEEDLE__TRY(needle__control_check(t->budget->control, err));
    needle_status st = start_reading(t, at, err);
    do {
        if (st == NEEDLE_OK)
            st = t->reading.next(t->reading.self, &batch, err);
    } while (st == NEEDLE_OK && batch);
    stop_reading(t);
    *sound = st == NEEDLE_OK;
    return st == NEEDLE_ECORRUPT ? NEEDLE_OK : st;
}

static needle__sound_rows narrowed(needle__sound_rows at, uint64_t skipped, uint64_t count)
{
    at.rows = (needle__row_range){at.rows.first + skipped, count};
    return at;
}

static needle_status sift(needle__salvage_rows *t, needle__sound_rows at, needle_error *err)
{
    uint64_t count = at.rows.count;
    bool sound, worth_halving = count > 1;
    needle__control_progress(t->budget->control, "salvage", at.rows.first, t->part->rows);
    NEEDLE__TRY(try_rows(t, at, &sound, err));
    if (sound) {
        if (!NEEDLE__GROW(t->sound, t->sound_capacity, t->sound_count + 1))
            return needle__no_memory(err);
        t->sound[t->sound_count++] = at;
        t->row_count += count;
        t->bad_streak = 0;
        return NEEDLE_OK;
    }
    if (worth_halving && count <= t->bad_streak / STREAK_SHARE)
        NEEDLE__TRY(try_rows(t, narrowed(at, count - 1, 1), &worth_halving, err));
    if (!worth_halving) {
        t->bad_streak += count;
        return NEEDLE_OK;
    }
    NEEDLE__TRY(sift(t, narrowed(at, 0, count / 2), err));
    return sift(t, narrowed(at, count / 2, count - count / 2), err);
}

/* Sifts the visible rows among those that a map covers. */
static needle_status sift_file(needle__salvage_rows *t, needle__mapped_file file, uint64_t file_start,
                               needle_error *err)
{
    needle__row_ranges covered = {&(needle__row_range){file_start, file.rows}, file.rows > 0};
    needle__row_ranges mask = {t->part->mask, t->part->mask_count};
    needle__row_range *visible = needle__arena_alloc(&t->arena, mask.count + 1, sizeof *visible);
    const needle__mapped_file *kept = needle__arena_copy(&t->arena, &file, sizeof file);
    if (!visible || !kept)
        return needle__no_memory(err);
    size_t count = needle__row_ranges_subtract(covered, mask, visible, mask.count + 1);
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(sift(t, (needle__sound_rows){kept, file_start, visible[i]}, err));
    return NEEDLE_OK;
}

/* Maps the whole file or one row group, which checks every page of it. */
static needle_status map_file(needle__salvage_rows *t, size_t group, needle__mapped_file *file,
                              needle_error *err)
{
    needle__scan *scan;
    needle__column *batch = NULL;
    needle__buf map = {0};
    needle_status st = needle__part_scan_open(t->pinned, t->part, &scan, t->budget->control, err);
    if (st == NEEDLE_OK && group != ALL_GROUPS)
        needle__scan_only_group(scan, group);
    if (st == NEEDLE_OK)
        st = needle__scan_select(scan, NULL, 0, true, err);
    do {
        if (st == NEEDLE_OK)
            st = needle__scan_next(scan, &batch, err);
    } while (st == NEEDLE_OK && batch);
    if (st == NEEDLE_OK)
        st = needle__scan_map(scan, &map, err);
    if (st == NEEDLE_OK) {
        file->rows = needle__scan_rows(scan);
        file->map = (needle__bytes){needle__arena_copy(&t->arena, map.data, map.size), map.size};
        st = file->map.next ? NEEDLE_OK : needle__no_memory(err);
    }
    needle__buf_release(&map);
    needle__scan_close(scan);
    return st;
}

static needle_status sift_groups(needle__salvage_rows *t, needle__mapped_file file,
                                 const needle__footer *footer, needle_error *err)
{
    needle_status st = map_file(t, ALL_GROUPS, &file, err);
    if (!needle__damage_blames_part(st))
        return st == NEEDLE_OK ? sift_file(t, file, 0, err) : st;
    uint64_t row = 0;
    for (size_t group = 0; group < footer->group_count; group++) {
        st = map_file(t, group, &file, err);
        if (!needle__damage_blames_part(st))
            NEEDLE__TRY(st == NEEDLE_OK ? sift_file(t, file, row, err) : st);
        row += (uint64_t)footer->groups[group].rows;
    }
    return NEEDLE_OK;
}

static needle_status sift_without_sidecar(needle__salvage_rows *t, needle__mapped_file file,
                                          needle_error *err)
{
    needle_status st = needle__part_scan_open(t->pinned, t->part, &t->scan, t->budget->control, err);
    if (needle__damage_blames_part(st))
        return NEEDLE_OK;
    NEEDLE__TRY(st);
    file.schema = needle__scan_schema(t->scan);
    return sift_groups(t, file, needle__scan_footer(t->scan), err);
}

needle_status needle__salvage_rows_find(needle__salvage_rows *t, needle_error *err)
{
    needle_lake *lake = t->pinned->lake;
    const needle__control *control = t->budget->control;
    char *uri = needle__lake_uri(lake, t->part->name, NEEDLE__PART_DATA);
    needle__mapped_file file = {.uri = uri ? needle__arena_text(&t->arena, uri) : NULL,
                                .rows = t->part->rows};
    free(uri);
    if (!file.uri)
        return needle__no_memory(err);
    /* The file is read as it is, since the start of one that was cut short is still good. */
    needle_status st = needle__store_stat(lake->store, file.uri, &file.identity, control, err);
    if (st == NEEDLE_ENOTFOUND)
        return NEEDLE_OK;
    NEEDLE__TRY(st);

    st = needle__sidecar_acquire(lake, t->part, &t->sidecar, err);
    if (st == NEEDLE_OK)
        st = needle__sidecar_load(t->sidecar, t->part, control, err);
    if (needle__damage_blames_part(st))
        return sift_without_sidecar(t, file, err);
    NEEDLE__TRY(st);
    file.schema = t->sidecar->file.schema;
    file.map = t->sidecar->file.map;
    return sift_file(t, file, 0, err);
}

/* Each row range is read exactly as it was tried, so that no read strays into a damaged extent. */
static needle_status next_rows(void *self, needle__column **batch, needle_error *err)
{
    needle__salvage_rows *t = self;
    for (*batch = NULL;; t->next_sound++) {
        if (t->reading.next)
            NEEDLE__TRY(t->reading.next(t->reading.self, batch, err));
        if (*batch || t->next_sound == t->sound_count)
            return NEEDLE_OK;
        NEEDLE__TRY(start_reading(t, t->sound[t->next_sound], err));
    }
}

needle__batches needle__salvage_rows_read(needle__salvage_rows *t)
{
    return (needle__batches){&t->pinned->table->stored, t, next_rows, stop_reading};
}

void needle__salvage_rows_release(needle__salvage_rows *t)
{
    stop_reading(t);
    needle__scan_close(t->scan);
    needle__sidecar_release(t->sidecar);
    needle__arena_release(&t->arena);
    free(t->sound);
}
