/* Checking an index against itself and against its lake. */
#include <inttypes.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "index/build/file_indexer.h"
#include "index/read/find.h"
#include "index/read/snapshot_internal.h"
#include "parquet/verify.h"
#include "store/uri.h"

enum { STATS_AT_ONCE = 16, SAMPLED_FILES = 64, SAMPLES_A_FILE = 256, SAMPLED_ROWS = 4 << 20 };

typedef struct {
    size_t fragment;
    uint64_t number;
    needle__file_entry entry;
    needle_error *problem; /* NULL: none */
} checked_file;

typedef struct {
    needle__snapshot *snapshot;
    needle__control control;
    needle__indexing_rules rules;
    checked_file *files;
    size_t count, capacity;
    pthread_mutex_t lock; /* guards `done` and `bytes_checked` */
    uint64_t done;
    needle__buf problems; /* JSON items */
    bool deep;
    uint64_t bytes_checked;
    uint64_t rows_sampled;
} verification;

/* A finding is reported; a failure of the check itself ends it. */
static needle_status note(verification *v, const char *path, needle_status st, const needle_error *problem,
                          needle_error *err)
{
    if (st == NEEDLE_OK)
        return st;
    if (st == NEEDLE_ENOMEM || st == NEEDLE_ECANCELLED)
        return needle__fail(err, st, "%s", problem->message);
    needle__json_open(&v->problems, NULL, '{');
    needle__json_text(&v->problems, "error", needle_status_name(st));
    needle__uri_report(&v->problems, "path", path);
    needle__json_text(&v->problems, "message", problem->message);
    needle__json_close(&v->problems, '}');
    return needle__buf_status(&v->problems, err);
}

static needle_status check_object(void *context, const needle__object *object, needle_error *err)
{
    verification *v = context;
    needle_error problem;
    return note(v, object->uri, needle__object_verify(object, &v->control, &problem), &problem, err);
}

static needle_status list_files(verification *v, size_t number, needle_error *err)
{
    const needle__fragment *fragment = v->snapshot->fragments[number];
    needle__object_wave wave = {0};
    needle__fragment_want_files(fragment, &wave);
    NEEDLE__TRY(needle__object_wave_run(&wave, &v->control, err));
    for (uint64_t i = 0; i < fragment->file_count; i++) {
        needle__mark mark;
        checked_file file = {.fragment = number, .number = i};
        NEEDLE__TRY(needle__snapshot_mark(v->snapshot, number, i, &mark, &v->control, err));
        if (mark.dropped)
            continue;
        NEEDLE__TRY(needle__fragment_file(fragment, i, &file.entry, &v->control, err));
        if (!NEEDLE__GROW(v->files, v->capacity, v->count + 1))
            return needle__no_memory(err);
        v->files[v->count++] = file;
    }
    return NEEDLE_OK;
}

static needle_status check_bytes(verification *v, const checked_file *file, needle_error *err)
{
    needle__mapped_file mapped = {.uri = file->entry.uri};
    needle__fragment_file_identity(&file->entry, &mapped.identity);
    NEEDLE__TRY(needle__fragment_map(v->snapshot->fragments[file->fragment], file->entry.record, &mapped.map,
                                     &v->control, err));
    return needle__parquet_verify(v->snapshot->index_root->store, &mapped, &v->control, err);
}

static needle_status check_file(void *context, size_t task, size_t worker, needle_error *err)
{
    (void)worker;
    verification *v = context;
    checked_file *file = &v->files[task];
    needle__identity was, is;
    needle_error problem;
    NEEDLE__TRY(needle__control_check(&v->control, err));
    needle__fragment_file_identity(&file->entry, &was);
    needle_status st =
        needle__store_stat(v->snapshot->index_root->store, file->entry.uri, &is, &v->control, &problem);
    if (st == NEEDLE_ENOTFOUND || (st == NEEDLE_OK && !needle__identity_equal(&was, &is)))
        st = needle__fail_stale(file->entry.uri, &was, st == NEEDLE_OK ? &is : NULL, &problem);
    bool read = st == NEEDLE_OK && v->deep;
    if (read)
        st = check_bytes(v, file, &problem);
    pthread_mutex_lock(&v->lock);
    v->bytes_checked += read ? was.size : 0;
    needle__control_progress(&v->control, "verify", ++v->done, v->count);
    pthread_mutex_unlock(&v->lock);
    if (st == NEEDLE_OK)
        return NEEDLE_OK;
    if (st == NEEDLE_ESTOREACCESS || st == NEEDLE_EUNAVAILABLE) /* it says nothing of this file */
        return needle__fail(err, st, "%s", problem.message);
    file->problem = needle__malloc(sizeof problem);
    if (!file->problem)
        return needle__no_memory(err);
    *file->problem = problem;
    return NEEDLE_OK;
}

typedef struct {
    verification *verification;
    const checked_file *file;
    needle__mark mark;
    uint64_t next_row, step;
} sampler;

static bool has_row(needle__row_ranges row_ranges, uint64_t row)
{
    size_t at = needle__row_ranges_seek(row_ranges, row);
    return at < row_ranges.count && row_ranges.items[at].first <= row;
}

/* A row must be found under its key exactly if nothing hides it. */
static needle_status check_row(sampler *s, needle__bytes key, uint64_t row, needle_error *err)
{
    verification *v = s->verification;
    needle__arena arena = {0};
    needle__hits hits;
    bool found = false;
    needle_status st = needle__snapshot_find(v->snapshot, NULL, &key, 1, &arena, &hits, &v->control, err);
    for (size_t i = 0; st == NEEDLE_OK && i < hits.count; i++) {
        if (strcmp(hits.items[i].file.uri, s->file->entry.uri) == 0)
            found = has_row((needle__row_ranges){hits.items[i].row_ranges, hits.items[i].range_count}, row);
    }
    needle__arena_release(&arena);
    v->rows_sampled++;
    bool hidden = has_row(s->mark.deleted, row) || needle__forgotten_find(&v->rules.forgotten, key);
    bool may_be_hidden =
        v->snapshot->table.key_is_derived && v->rules.forgotten.count > 0; /* by another key */
    if (st != NEEDLE_OK || found != hidden || (!found && may_be_hidden))
        return st;
    return needle__fail(err, NEEDLE_ESTALE,
                        "%s: the index disagrees with row %" PRIu64
                        ", though the file's size and time are as they "
                        "were; touch the file, and index again",
                        s->file->entry.uri, row);
}

static needle_status sample_row_range(void *context, needle__bytes key, needle__row_range row_range,
                                      bool *stop, needle_error *err)
{
    sampler *s = context;
    uint64_t end = row_range.first + row_range.count, row = NEEDLE__MAX(s->next_row, row_range.first);
    *stop = end >= SAMPLED_ROWS;
    if (row >= end)
        return NEEDLE_OK;
    s->next_row = NEEDLE__MAX(row + s->step, end);
    return check_row(s, key, row, err);
}

static needle_status sample_file(verification *v, const checked_file *file, uint64_t chance,
                                 needle_error *err)
{
    sampler s = {v, file, .step = NEEDLE__MIN(file->entry.record->rows, SAMPLED_ROWS) / SAMPLES_A_FILE + 1};
    s.next_row = chance % s.step;
    NEEDLE__TRY(needle__snapshot_mark(v->snapshot, file->fragment, file->number, &s.mark, &v->control, err));
    NEEDLE__TRY(needle__state_forgotten(&v->snapshot->state, &v->rules.forgotten, &v->control, err));
    return needle__file_indexer_keys(&v->rules, v->snapshot->index_root->store,
                                     v->snapshot->fragments[file->fragment], file->number, sample_row_range,
                                     &s, &v->control, err);
}

/* Each verification samples other files and rows. */
static needle_status sample_files(verification *v, needle_error *err)
{
    uint64_t chance, step = (v->count + SAMPLED_FILES - 1) / SAMPLED_FILES;
    NEEDLE__TRY(needle__random(&chance, sizeof chance, err));
    for (size_t i = step > 0 ? chance % step : 0; i < v->count; i += step) {
        needle_error problem;
        if (!v->files[i].problem)
            NEEDLE__TRY(note(v, v->files[i].entry.uri, sample_file(v, &v->files[i], chance >> 32, &problem),
                             &problem, err));
        needle__control_progress(&v->control, "sample", NEEDLE__MIN(i + step, v->count), v->count);
    }
    return NEEDLE_OK;
}

static needle_status verify(verification *v, bool deep, needle_error *err)
{
    if (deep)
        NEEDLE__TRY(needle__snapshot_each_object(v->snapshot, check_object, v, err));
    bool damaged = v->problems.size > 0, remote = false;
    for (size_t i = 0; i < v->snapshot->registry.fragment_count; i++) {
        needle_error problem;
        needle_status st = list_files(v, i, &problem);
        if (!damaged || st != NEEDLE_ECORRUPT)
            NEEDLE__TRY(note(v, v->snapshot->fragments[i]->objects->uri, st, &problem, err));
    }
    for (size_t i = 0; i < v->count; i++)
        remote |= !needle__uri_is_local(v->files[i].entry.uri);
    v->deep = deep && !damaged;
    size_t threads = v->deep ? needle__core_count() : 1;
    NEEDLE__TRY(needle__parallel(v->count, remote ? STATS_AT_ONCE : threads, check_file, v, err));
    for (const checked_file *file = v->files; file < v->files + v->count; file++) {
        if (file->problem)
            NEEDLE__TRY(note(v, file->entry.uri, file->problem->status, file->problem, err));
    }
    if (v->deep)
        NEEDLE__TRY(sample_files(v, err));
    return damaged ? NEEDLE_OK : needle__snapshot_confirm(v->snapshot, NEEDLE_OK, err);
}

needle_status needle_index_verify(needle_index *index, uint32_t flags, const needle_hooks *hooks,
                                  char **report, needle_error *err)
{
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    NEEDLE__REQUIRE(index, err);
    NEEDLE__TRY(needle__flags_check(flags, NEEDLE_VERIFY_DEEP, err));
    verification v = {.lock = PTHREAD_MUTEX_INITIALIZER};
    NEEDLE__TRY(needle__control_init(&v.control, hooks, 0, err));
    v.snapshot = needle__snapshot_acquire(index);
    v.rules.settings = &v.snapshot->registry.settings;
    v.rules.folders = v.snapshot->table.schema;
    v.rules.table = v.snapshot->registry.table_id ? v.snapshot->table.schema : NULL;
    needle_status st = verify(&v, flags & NEEDLE_VERIFY_DEEP, err);
    if (st == NEEDLE_OK) {
        needle__buf json = {0};
        needle__json_open(&json, NULL, '{');
        needle__json_bool(&json, "ok", v.problems.size == 0);
        needle__json_uint(&json, "files_checked", v.count);
        needle__json_uint(&json, "bytes_checked", v.bytes_checked);
        needle__json_uint(&json, "files_without_checksums",
                          v.snapshot->registry.totals.files_without_checksums);
        needle__json_uint(&json, "rows_sampled", v.rows_sampled);
        needle__json_open(&json, "problems", '[');
        needle__buf_append(&json, v.problems.data, v.problems.size);
        needle__buf_text(&json, "]}");
        st = needle__buf_finish(&json, report, err);
    }
    for (size_t i = 0; i < v.count; i++)
        free(v.files[i].problem);
    free(v.files);
    needle__buf_release(&v.problems);
    needle__snapshot_release(v.snapshot);
    return st;
}
