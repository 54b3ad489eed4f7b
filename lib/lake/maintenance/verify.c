#include "lake/maintenance/verify.h"

#include <needle/upkeep.h>
#include <pthread.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "catalog/owner_marker.h"
#include "lake/read/damage.h"
#include "lake/state/sidecar.h"
#include "parquet/verify.h"

enum { REMOTE_STATS_AT_ONCE = 16, MOST_ROUNDS = 8, LONGEST_ID = 18 };

/* The parts of one table that are checked together. */
typedef struct {
    needle__lake_verify *check;
    needle__checked_part *parts;
    size_t count;
    pthread_mutex_t lock; /* guards `done` */
    size_t done;
} round;

static needle_status check_size(const needle__lake_verify *c, const needle__part *part,
                                needle__part_object object, needle_error *err)
{
    needle__identity found;
    uint64_t size = object == NEEDLE__PART_DATA ? part->identity.size : part->sidecar_bytes;
    char *uri = needle__lake_uri(c->lake, part->name, object);
    needle_status st =
        uri ? needle__store_stat(c->lake->store, uri, &found, c->control, err) : needle__no_memory(err);
    if (st == NEEDLE_ENOTFOUND || st == NEEDLE_EINVAL) /* a folder is in its place */
        st = needle__fail(err, NEEDLE_ENOTFOUND, "%s: the object is missing", uri);
    else if (st == NEEDLE_OK && found.size != size)
        st = needle__fail(err, NEEDLE_ECORRUPT, "%s: it has %llu bytes, and was written with %llu", uri,
                          (unsigned long long)found.size, (unsigned long long)size);
    free(uri);
    return st;
}

/* Opens the sidecar afresh, since the pool's copy shows an earlier moment. The caller releases *out. */
static needle_status read_sidecar(const needle__lake_verify *c, const needle__part *part,
                                  needle__sidecar **out, needle_error *err)
{
    needle__sidecar_pool_drop(c->lake->sidecars, part->id);
    NEEDLE__TRY(needle__sidecar_acquire(c->lake, part, out, err));
    NEEDLE__TRY(needle__sidecar_load(*out, part, c->control, err));
    return needle__object_verify((*out)->fragment->objects, c->control, err);
}

/* On a store, a part without checksums is read only in the very version that was written. */
static needle_status check_version(const needle__lake_verify *c, const needle__mapped_file *file,
                                   needle_error *err)
{
    needle__identity found;
    if (needle__uri_is_local(file->uri) || needle__map_has_checksums(file->map))
        return NEEDLE_OK;
    NEEDLE__TRY(needle__store_stat(c->lake->store, file->uri, &found, c->control, err));
    if (!needle__identity_equal(&file->identity, &found))
        return needle__fail_stale(file->uri, &file->identity, &found, err);
    return NEEDLE_OK;
}

/* Without a sidecar, the file is checked by its own CRCs. */
static needle_status read_data(const needle__lake_verify *c, const needle__part *part,
                               const needle__sidecar *sidecar, needle_error *err)
{
    if (sidecar) {
        NEEDLE__TRY(needle__parquet_verify(c->lake->store, &sidecar->file, c->control, err));
        return check_version(c, &sidecar->file, err);
    }
    char *uri = needle__lake_uri(c->lake, part->name, NEEDLE__PART_DATA);
    needle__mapped_file file = {.uri = uri, .identity = part->identity, .rows = part->rows};
    needle_status st =
        uri ? needle__parquet_verify(c->lake->store, &file, c->control, err) : needle__no_memory(err);
    free(uri);
    return st;
}

/* A finding is kept; a failure that says nothing of the object ends the check. */
static needle_status keep_finding(needle_status st, const needle_error *problem, needle_error **kept,
                                  needle_error *err)
{
    if (st == NEEDLE_OK)
        return NEEDLE_OK;
    if (!needle__damage_is_possible(st))
        return needle__fail(err, st, "%s", problem->message);
    *kept = needle__malloc(sizeof *problem);
    if (!*kept)
        return needle__no_memory(err);
    **kept = *problem;
    return NEEDLE_OK;
}

static needle_status check_part(void *context, size_t number, size_t worker, needle_error *err)
{
    round *r = context;
    const needle__lake_verify *c = r->check;
    const needle__part *part = &r->parts[number].part->info;
    needle_error **kept = r->parts[number].problems, problem;
    needle__sidecar *sidecar = NULL;
    (void)worker;
    NEEDLE__TRY(needle__control_check(c->control, err));

    needle_status found = check_size(c, part, NEEDLE__PART_SIDECAR, &problem);
    if (found == NEEDLE_OK && c->deep)
        found = read_sidecar(c, part, &sidecar, &problem);
    needle_status st = keep_finding(found, &problem, &kept[NEEDLE__PART_SIDECAR], err);
    if (st == NEEDLE_OK) {
        found = check_size(c, part, NEEDLE__PART_DATA, &problem);
        if (found == NEEDLE_OK && c->deep)
            found = read_data(c, part, kept[NEEDLE__PART_SIDECAR] ? NULL : sidecar, &problem);
        st = keep_finding(found, &problem, &kept[NEEDLE__PART_DATA], err);
    }
    needle__sidecar_release(sidecar);

    pthread_mutex_lock(&r->lock);
    needle__control_progress(c->control, "verify", ++r->done, r->count);
    pthread_mutex_unlock(&r->lock);
    return st;
}

static bool is_chosen(const needle__part *part, const char *only)
{
    if (!only)
        return true;
    size_t digits = strspn(only, "0123456789");
    if (digits <= LONGEST_ID && !only[digits])
        return strtoll(only, NULL, 10) == part->id;
    const char *folder_end = strrchr(part->name, '/');
    return strstr(only, folder_end ? folder_end + 1 : part->name) != NULL;
}

/* Moves the findings of the parts that are still live to the result, and counts the other findings. */
static needle_status sift_findings(round *r, int64_t table_id, size_t *replaced, needle_error *err)
{
    needle__lake_verify *c = r->check;
    needle__pinned now;
    needle__lake_invalidate(c->lake);
    needle_status st = needle__lake_pin(c->lake, NULL, table_id, NULL, &now, c->control, err);
    st = st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st; /* dropped meanwhile */
    for (size_t i = 0; st == NEEDLE_OK && i < r->count; i++) {
        needle__checked_part *checked = &r->parts[i];
        const needle__part *part = &checked->part->info;
        bool failed = checked->problems[NEEDLE__PART_DATA] || checked->problems[NEEDLE__PART_SIDECAR];
        if (failed && !needle__pinned_part(&now, part->id)) {
            ++*replaced;
            continue;
        }
        c->parts_checked++;
        c->bytes_checked += c->deep ? part->identity.size + part->sidecar_bytes : 0;
        if (!failed)
            continue;
        if (!NEEDLE__GROW(c->damaged, c->damaged_capacity, c->damaged_count + 1)) {
            st = needle__no_memory(err);
            break;
        }
        c->damaged[c->damaged_count++] = *checked;
        needle__table_retain(checked->table);
        needle__live_part_retain(checked->part);
        *checked = (needle__checked_part){0};
    }
    needle__pinned_release(&now);
    return st;
}

/* Checks the parts whose ids lie above *last_id, and raises that. */
static needle_status run_round(needle__lake_verify *c, const needle__pinned *pinned, int64_t *last_id,
                               size_t *replaced, needle_error *err)
{
    round r = {c, needle__calloc(pinned->part_count, sizeof *r.parts), .lock = PTHREAD_MUTEX_INITIALIZER};
    if (!r.parts)
        return needle__no_memory(err);
    int64_t checked_id = *last_id;
    for (size_t i = 0; i < pinned->part_count; i++) {
        const needle__part *part = &pinned->parts[i]->info;
        if (part->id > checked_id && is_chosen(part, c->only))
            r.parts[r.count++] = (needle__checked_part){.table = pinned->table, .part = pinned->parts[i]};
        *last_id = NEEDLE__MAX(*last_id, part->id);
    }
    bool only_waits = !c->deep && !needle__uri_is_local(needle__catalog_store(c->lake->catalog));
    needle_status st =
        needle__parallel(r.count, only_waits ? REMOTE_STATS_AT_ONCE : c->threads, check_part, &r, err);
    if (st == NEEDLE_OK && r.count > 0)
        st = sift_findings(&r, pinned->table->id, replaced, err);
    for (size_t i = 0; i < r.count; i++) {
        free(r.parts[i].problems[NEEDLE__PART_DATA]);
        free(r.parts[i].problems[NEEDLE__PART_SIDECAR]);
    }
    free(r.parts);
    return st;
}

/* If garbage collection deleted parts before their turn, another round checks the parts that replaced
 * them. */
static needle_status check_table(needle__lake_verify *c, int64_t table_id, needle_error *err)
{
    int64_t last_id = 0;
    size_t replaced = 1;
    for (int rounds = 0; replaced > 0 && rounds < MOST_ROUNDS; rounds++) {
        needle__pinned pinned;
        needle_status st = needle__lake_pin(c->lake, NULL, table_id, NULL, &pinned, c->control, err);
        if (st == NEEDLE_ENOTFOUND) /* dropped meanwhile */
            break;
        replaced = 0;
        if (st == NEEDLE_OK)
            st = run_round(c, &pinned, &last_id, &replaced, err);
        needle__pinned_release(&pinned);
        NEEDLE__TRY(st);
    }
    return NEEDLE_OK;
}

needle_status needle__lake_verify_run(needle__lake_verify *check, const needle__table_set *tables,
                                      needle_error *err)
{
    for (size_t i = 0; i < tables->count; i++)
        NEEDLE__TRY(check_table(check, tables->ids[i], err));
    return NEEDLE_OK;
}

void needle__lake_verify_release(needle__lake_verify *check)
{
    for (size_t i = 0; i < check->damaged_count; i++) {
        needle__table_release(check->damaged[i].table);
        needle__live_part_release(check->damaged[i].part);
        free(check->damaged[i].problems[NEEDLE__PART_DATA]);
        free(check->damaged[i].problems[NEEDLE__PART_SIDECAR]);
    }
    free(check->damaged);
}

static void write_problem(const needle_error *problem, const char *uri, const needle__checked_part *of,
                          needle__buf *out)
{
    out->failed |= !uri;
    needle__json_open(out, NULL, '{');
    needle__json_text(out, "error", needle_status_name(problem->status));
    needle__json_text(out, "table", of ? of->table->name : NULL);
    needle__json_text(out, "part", of ? of->part->info.name : NULL);
    needle__json_text(out, "path", uri);
    needle__json_text(out, "message", problem->message);
    needle__json_close(out, '}');
}

static needle_status check_marker(const needle__lake_verify *c, needle__buf *problems, needle_error *err)
{
    needle__identity identity;
    char *uri = needle__format("%s/" NEEDLE__LAKE_MARKER, needle__catalog_store(c->lake->catalog));
    needle_error problem;
    if (!uri)
        return needle__no_memory(err);
    needle_status st = needle__store_stat(c->lake->store, uri, &identity, c->control, &problem);
    if (st == NEEDLE_ENOTFOUND) {
        needle__error_set(&problem, st, "%s: the object is missing; has the store been moved or unmounted?",
                          uri);
        write_problem(&problem, uri, NULL, problems);
        st = NEEDLE_OK;
    }
    free(uri);
    return st == NEEDLE_OK ? st : needle__fail(err, st, "%s", problem.message);
}

static void write_findings(const needle__lake_verify *c, needle__buf *problems)
{
    for (size_t i = 0; i < c->damaged_count; i++) {
        const needle__checked_part *damaged = &c->damaged[i];
        for (int object = NEEDLE__PART_DATA; object <= NEEDLE__PART_SIDECAR; object++) {
            if (!damaged->problems[object])
                continue;
            char *uri = needle__lake_uri(c->lake, damaged->part->info.name, (needle__part_object)object);
            needle__damage_advise(damaged->problems[object], damaged->part->info.name);
            write_problem(damaged->problems[object], uri, damaged, problems);
            free(uri);
        }
    }
}

needle_status needle_lake_verify(needle_lake *lake, uint32_t flags, const needle_hooks *hooks, char **report,
                                 needle_error *err)
{
    needle__control control;
    needle__table_set tables;
    needle__buf problems = {0};
    NEEDLE__REQUIRE(report, err);
    NEEDLE__TRY(needle__upkeep_begin(lake, report, err));
    NEEDLE__TRY(needle__flags_check(flags, NEEDLE_VERIFY_DEEP, err));
    NEEDLE__TRY(needle__control_init(&control, hooks, 0, err));
    needle__lake_verify check = {lake, &control, flags & NEEDLE_VERIFY_DEEP, .threads = needle__core_count()};
    needle_status st = needle__table_set_find(lake, NULL, &tables, &control, err);
    if (st == NEEDLE_OK)
        st = check_marker(&check, &problems, err);
    if (st == NEEDLE_OK)
        st = needle__lake_verify_run(&check, &tables, err);
    write_findings(&check, &problems);

    needle__buf json = {0};
    needle__json_open(&json, NULL, '{');
    needle__json_bool(&json, "ok", problems.size == 0);
    needle__json_uint(&json, "parts_checked", check.parts_checked);
    needle__json_uint(&json, "bytes_checked", check.bytes_checked);
    needle__upkeep_close_report(&json, &problems);
    needle__lake_verify_release(&check);
    free(tables.ids);
    return needle__upkeep_end(st, &json, report, err);
}
