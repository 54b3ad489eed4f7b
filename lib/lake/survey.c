#include "lake/survey.h"

#include "base/memory.h"
#include "lake/part_read.h"
#include "lake/part_scan.h"
#include "lake/upkeep.h"

/* Trying each row of a large damaged area would take hours on a store. So after n bad rows in a row, a
 * stretch of up to n / STREAK_SHARE rows counts as bad if its last row is. */
enum { STREAK_SHARE = 64, READ_SHARE = 8 };

#define ALL_GROUPS SIZE_MAX

static void stop_reading(void *self)
{
    needle__survey *s = self;
    if (s->reading.close)
        s->reading.close(s->reading.self);
    s->reading = (needle__batches){0};
}

static needle_status start_reading(needle__survey *s, needle__sound_rows at, needle_error *err)
{
    stop_reading(s);
    s->run = (needle__run){at.rows.first - at.file_start, at.rows.count};
    needle__hit hit = {.file = *at.file,
                       .runs = &s->run,
                       .run_count = 1,
                       .rows = at.rows.count,
                       .min_ms = s->part->min_ms,
                       .max_ms = s->part->max_ms,
                       .null_times = s->part->null_times};
    needle__part_read_options options = {
        .memory_bytes = s->means->memory_bytes / READ_SHARE + 1, .control = s->means->control, .hit = &hit};
    return needle__parts_read(s->pinned, NULL, 0, &options, &s->reading, err);
}

static needle_status try_rows(needle__survey *s, needle__sound_rows at, bool *sound, needle_error *err)
{
    needle__column *batch = NULL;
    NEEDLE__TRY(needle__control_check(s->means->control, err));
    needle_status st = start_reading(s, at, err);
    do {
        if (st == NEEDLE_OK)
            st = s->reading.next(s->reading.self, &batch, err);
    } while (st == NEEDLE_OK && batch);
    stop_reading(s);
    *sound = st == NEEDLE_OK;
    return st == NEEDLE_ECORRUPT ? NEEDLE_OK : st;
}

static needle__sound_rows narrowed(needle__sound_rows at, uint64_t skipped, uint64_t count)
{
    at.rows = (needle__run){at.rows.first + skipped, count};
    return at;
}

static needle_status sift(needle__survey *s, needle__sound_rows at, needle_error *err)
{
    uint64_t count = at.rows.count;
    bool sound, worth_halving = count > 1;
    needle__control_progress(s->means->control, "salvage", at.rows.first, s->part->rows);
    NEEDLE__TRY(try_rows(s, at, &sound, err));
    if (sound) {
        if (!NEEDLE__GROW(s->sound, s->sound_capacity, s->sound_count + 1))
            return needle__no_memory(err);
        s->sound[s->sound_count++] = at;
        s->row_count += count;
        s->bad_streak = 0;
        return NEEDLE_OK;
    }
    if (worth_halving && count <= s->bad_streak / STREAK_SHARE)
        NEEDLE__TRY(try_rows(s, narrowed(at, count - 1, 1), &worth_halving, err));
    if (!worth_halving) {
        s->bad_streak += count;
        return NEEDLE_OK;
    }
    NEEDLE__TRY(sift(s, narrowed(at, 0, count / 2), err));
    return sift(s, narrowed(at, count / 2, count - count / 2), err);
}

/* Sifts the visible rows among those that a map covers. */
static needle_status sift_file(needle__survey *s, needle__mapped_file file, uint64_t file_start,
                               needle_error *err)
{
    needle__run_list covered = {&(needle__run){file_start, file.rows}, file.rows > 0};
    needle__run_list mask = {s->part->mask, s->part->mask_count};
    needle__run *visible = needle__arena_alloc(&s->arena, mask.count + 1, sizeof *visible);
    const needle__mapped_file *kept = needle__arena_copy(&s->arena, &file, sizeof file);
    if (!visible || !kept)
        return needle__no_memory(err);
    size_t count = needle__runs_subtract(covered, mask, visible);
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(sift(s, (needle__sound_rows){kept, file_start, visible[i]}, err));
    return NEEDLE_OK;
}

/* Maps the whole file or one row group, which checks every page of it. */
static needle_status map_file(needle__survey *s, size_t group, needle__mapped_file *file, needle_error *err)
{
    needle__scan *scan;
    needle__column *batch = NULL;
    needle__buf map = {0};
    needle_status st = needle__part_scan_open(s->pinned, s->part, &scan, s->means->control, err);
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
        file->map = (needle__bytes){needle__arena_copy(&s->arena, map.data, map.size), map.size};
        st = file->map.next ? NEEDLE_OK : needle__no_memory(err);
    }
    needle__buf_release(&map);
    needle__scan_close(scan);
    return st;
}

static needle_status sift_groups(needle__survey *s, needle__mapped_file file, const needle__footer *footer,
                                 needle_error *err)
{
    needle_status st = map_file(s, ALL_GROUPS, &file, err);
    if (!needle__blames_a_part(st))
        return st == NEEDLE_OK ? sift_file(s, file, 0, err) : st;
    uint64_t row = 0;
    for (size_t group = 0; group < footer->group_count; group++) {
        st = map_file(s, group, &file, err);
        if (!needle__blames_a_part(st))
            NEEDLE__TRY(st == NEEDLE_OK ? sift_file(s, file, row, err) : st);
        row += (uint64_t)footer->groups[group].rows;
    }
    return NEEDLE_OK;
}

static needle_status sift_without_side(needle__survey *s, needle__mapped_file file, needle_error *err)
{
    needle_status st = needle__part_scan_open(s->pinned, s->part, &s->scan, s->means->control, err);
    if (needle__blames_a_part(st))
        return NEEDLE_OK;
    NEEDLE__TRY(st);
    file.schema = needle__scan_schema(s->scan);
    return sift_groups(s, file, needle__scan_footer(s->scan), err);
}

needle_status needle__survey_run(needle__survey *s, needle_error *err)
{
    needle_lake *lake = s->pinned->lake;
    const needle__control *control = s->means->control;
    char *uri = needle__lake_uri(lake, s->part->name, NEEDLE__PART_DATA);
    needle__mapped_file file = {.uri = uri ? needle__arena_text(&s->arena, uri) : NULL,
                                .rows = s->part->rows};
    free(uri);
    if (!file.uri)
        return needle__no_memory(err);
    /* The file is read as it is, since the start of one that was cut short is still good. */
    needle_status st = needle__store_stat(lake->store, file.uri, &file.identity, control, err);
    if (st == NEEDLE_ENOTFOUND)
        return NEEDLE_OK;
    NEEDLE__TRY(st);

    st = needle__side_acquire(lake, s->part, &s->side, err);
    if (st == NEEDLE_OK)
        st = needle__side_load(s->side, s->part, control, err);
    if (needle__blames_a_part(st))
        return sift_without_side(s, file, err);
    NEEDLE__TRY(st);
    file.schema = s->side->file.schema;
    file.map = s->side->file.map;
    return sift_file(s, file, 0, err);
}

/* Each stretch is read as it was tried, so that no read strays into a damaged piece. */
static needle_status next_rows(void *self, needle__column **batch, needle_error *err)
{
    needle__survey *s = self;
    for (*batch = NULL;; s->next_sound++) {
        if (s->reading.next)
            NEEDLE__TRY(s->reading.next(s->reading.self, batch, err));
        if (*batch || s->next_sound == s->sound_count)
            return NEEDLE_OK;
        NEEDLE__TRY(start_reading(s, s->sound[s->next_sound], err));
    }
}

needle__batches needle__survey_rows(needle__survey *s)
{
    return (needle__batches){&s->pinned->table->stored, s, next_rows, stop_reading};
}

void needle__survey_release(needle__survey *s)
{
    stop_reading(s);
    needle__scan_close(s->scan);
    needle__side_release(s->side);
    needle__arena_release(&s->arena);
    free(s->sound);
}
