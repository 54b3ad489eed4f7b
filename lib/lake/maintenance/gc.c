/* needle_lake_gc(), which is garbage collection. It deletes the objects of removed parts, of abandoned
 * uploads and, on request, strays, which are objects that the catalog does not know. An object is deleted
 * before its record, so a crash leaves only work to repeat. */
#include <needle/upkeep.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "base/system.h"
#include "catalog/fence.h"
#include "catalog/garbage.h"
#include "catalog/intents.h"
#include "catalog/store_listing.h"
#include "lake/maintenance/publications.h"
#include "lake/maintenance/receipt.h"
#include "lake/maintenance/retention.h"
#include "lake/write/writer_id.h"

enum {
    GRACE_SECONDS = 900,
    UPLOAD_SECONDS = 3600,
    CURSOR_SECONDS = 7 * 86400,
    SECOND_SWEEP_MS = 86400000,
    REMOTE_DELETERS = 16
};

typedef struct {
    needle_lake *lake;
    needle__control control;
    needle__arena arena;
    needle__records records;
    bool dry;
    int64_t now_ms, grace_ms, upload_ms, cursor_ms;
    uint64_t read_by_all;       /* the last commit that every cursor has passed */
    needle__garbage *deletable; /* one that cannot be deleted loses its name */
    atomic_bool stuck;          /* some part could not be deleted */
    needle_error failure;       /* of the first such */
    uint64_t parts, bytes, waiting, uploads, strays, cursors, destroyed;
    needle__buf objects; /* for a dry run, as JSON */
    const char **listed;
    size_t listed_count, listed_capacity;
} gc_pass;

/* A killed writer may leave a draft, which holds rows that erasure must reach. The writer of a committed part
 * has finished, so only an unfinished upload or a stray can have one. */
typedef enum { NO_DRAFT, MAY_HAVE_DRAFT } draft_state;

static needle_status remove_from_store(gc_pass *c, const char *uri, draft_state draft, needle_error *err)
{
    NEEDLE__TRY(needle__fence_recheck_owner(c->lake->catalog, &c->control, err));
    if (draft == MAY_HAVE_DRAFT)
        NEEDLE__TRY(needle__store_remove_draft(uri, err));
    if (needle__uri_is_local(uri))
        NEEDLE__TRY(needle__store_uncache(c->lake->store, uri, err));
    return needle__store_remove(c->lake->store, uri, &c->control, err);
}

/* Frees `uri`, which is NULL if it could not be allocated. A dry run only lists the object. */
static needle_status remove_object(gc_pass *c, char *uri, draft_state draft, needle_error *err)
{
    needle_status st = uri ? NEEDLE_OK : needle__no_memory(err);
    if (uri && c->dry)
        needle__json_text(&c->objects, NULL, uri);
    else if (uri)
        st = remove_from_store(c, uri, draft, err);
    free(uri);
    return st;
}

static needle_status remove_part(gc_pass *c, const char *name, draft_state draft, needle_error *err)
{
    NEEDLE__TRY(remove_object(c, needle__lake_uri(c->lake, name, NEEDLE__PART_DATA), draft, err));
    return remove_object(c, needle__lake_uri(c->lake, name, NEEDLE__PART_SIDECAR), draft, err);
}

static needle_status heed_cursors(gc_pass *c, needle_error *err)
{
    needle__cursor_hold *cursors;
    size_t count;
    NEEDLE__TRY(needle__garbage_cursor_holds(c->records, &cursors, &count, err));
    c->read_by_all = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        bool expired = cursors[i].stalled_ms != 0 && cursors[i].stalled_ms <= c->now_ms - c->cursor_ms;
        if (expired && !c->dry)
            NEEDLE__TRY(needle__garbage_expire_cursor(c->records, &cursors[i], &expired, err));
        if (expired)
            needle__control_log(&c->control, NEEDLE_LOG_WARNING,
                                "the cursor \"%s\" has stalled for too long, and %s dropped", cursors[i].name,
                                c->dry ? "would be" : "was");
        else
            c->read_by_all = NEEDLE__MIN(c->read_by_all, cursors[i].seq);
        c->cursors += expired;
    }
    return NEEDLE_OK;
}

static needle_status remove_deletable(void *context, size_t number, size_t worker, needle_error *err)
{
    gc_pass *c = context;
    (void)worker;
    NEEDLE__TRY(needle__control_check(&c->control, err));
    needle_error problem;
    needle_status st = remove_part(c, c->deletable[number].name, NO_DRAFT, &problem);
    if (st != NEEDLE_EIO)
        return st == NEEDLE_OK ? st : needle__fail(err, st, "%s", problem.message);
    c->deletable[number].name = NULL;
    if (!atomic_exchange(&c->stuck, true))
        c->failure = problem;
    return NEEDLE_OK;
}

/* A published table that cannot be brought up to date holds a part no longer than a stalled cursor does. */
static bool is_spared(const gc_pass *c, const needle__garbage *part)
{
    return part->removed_seq > c->read_by_all ||
           (c->grace_ms > 0 && part->removed_ms > c->now_ms - c->grace_ms) ||
           (part->published && part->removed_ms > c->now_ms - c->cursor_ms - 2 * c->grace_ms);
}

/* Moves *after past one page of garbage, or to -1 at the end. */
static needle_status delete_page_of_parts(gc_pass *c, needle__records records, int64_t *after,
                                          needle_error *err)
{
    needle__garbage *parts;
    size_t count, deletable = 0;
    NEEDLE__TRY(needle__garbage_list(records, *after, &parts, &count, err));
    *after = count > 0 ? parts[count - 1].part_id : -1;
    for (size_t i = 0; i < count; i++) {
        if (is_spared(c, &parts[i]))
            continue;
        c->bytes += parts[i].bytes;
        parts[deletable++] = parts[i];
    }
    if (deletable > 0 && !c->dry)
        NEEDLE__TRY(needle__fence_confirm_owner(c->lake->catalog, &c->control, err));
    c->deletable = parts;
    c->parts += deletable;
    c->waiting += count - deletable;
    bool serial = c->dry || needle__uri_is_local(needle__catalog_store(c->lake->catalog));
    NEEDLE__TRY(needle__parallel(deletable, serial ? 1 : REMOTE_DELETERS, remove_deletable, c, err));
    needle__control_progress(&c->control, "collect", c->parts, 0);
    size_t deleted = 0;
    for (size_t i = 0; i < deletable; i++) {
        if (parts[i].name)
            parts[deleted++] = parts[i];
    }
    return c->dry ? NEEDLE_OK : needle__garbage_forget(records, parts, deleted, err);
}

static needle_status delete_removed_parts(gc_pass *c, needle_error *err)
{
    needle_status st = NEEDLE_OK;
    for (int64_t after = 0; st == NEEDLE_OK && after >= 0;) {
        needle__arena arena = {0};
        st = delete_page_of_parts(c, (needle__records){c->lake->catalog, &arena, &c->control}, &after, err);
        needle__arena_release(&arena);
    }
    return st;
}

/* An upload is condemned before its objects go, so that its commit can no longer land. A writer that may be
 * alive could still finish it, so its record stays for a second sweep. */
static needle_status sweep_upload(gc_pass *c, const needle__listed_intent *upload, needle_error *err)
{
    int64_t silent_ms = c->now_ms - upload->active_ms;
    bool gone = needle__writer_id_is_gone(upload->writer), found = true;
    bool last = gone || silent_ms >= c->upload_ms + SECOND_SWEEP_MS;
    if (upload->state == NEEDLE__INTENT_OPEN &&
        silent_ms < (gone ? c->grace_ms : NEEDLE__MAX(c->grace_ms, c->upload_ms)))
        return NEEDLE_OK;
    if (upload->state == NEEDLE__INTENT_SWEPT && !last)
        return NEEDLE_OK;
    if (upload->state == NEEDLE__INTENT_OPEN && !c->dry)
        NEEDLE__TRY(
            needle__intent_set_state(c->records, upload->name, NEEDLE__INTENT_CONDEMNED, &found, err));
    if (!found)
        return NEEDLE_OK;
    NEEDLE__TRY(remove_part(c, upload->name, MAY_HAVE_DRAFT, err));
    c->uploads += upload->state != NEEDLE__INTENT_SWEPT;
    if (c->dry)
        return NEEDLE_OK;
    return last ? needle__intent_retract(c->lake->catalog, upload->name, &c->control, err)
                : needle__intent_set_state(c->records, upload->name, NEEDLE__INTENT_SWEPT, &found, err);
}

static needle_status sweep_uploads(gc_pass *c, needle_error *err)
{
    needle__listed_intent *uploads;
    size_t count;
    NEEDLE__TRY(needle__intent_list(c->records, &uploads, &count, err));
    for (size_t i = 0; i < count; i++)
        NEEDLE__TRY(sweep_upload(c, &uploads[i], err));
    return NEEDLE_OK;
}

/* A name up to its suffix, which the catalog's names lack. */
static needle__bytes stem_of(const char *name)
{
    const char *suffix = strrchr(name, '.');
    return (needle__bytes){(const uint8_t *)name, suffix ? (size_t)(suffix - name) : strlen(name)};
}

static needle_status note_listed(void *context, const char *name, const needle__identity *identity,
                                 needle_error *err)
{
    gc_pass *c = context;
    if (c->grace_ms > 0 && identity->mtime_ns / 1000000 > c->now_ms - c->grace_ms)
        return NEEDLE_OK;
    char *target = needle__arena_copy(&c->arena, name, strlen(name) + 1);
    if (!target || !needle__grow((void *)&c->listed, &c->listed_capacity, c->listed_count + 1, sizeof name))
        return needle__no_memory(err);
    needle__store_final_name(target);
    if (needle__store_listing_is_part_object(target))
        c->listed[c->listed_count++] = target;
    return NEEDLE_OK;
}

static int compare_stems(const void *left, const void *right)
{
    return needle__bytes_compare(stem_of(*(const char *const *)left), stem_of(*(const char *const *)right));
}

/* The store is listed before the catalog is read: an intent precedes its upload, so none can slip between. */
static needle_status reconcile(gc_pass *c, needle_error *err)
{
    const char *store = needle__catalog_store(c->lake->catalog), **known;
    size_t count;
    NEEDLE__TRY(needle__store_list(c->lake->store, store, note_listed, c, &c->control, err));
    NEEDLE__TRY(needle__garbage_known_names(c->records, &known, &count, err));
    /* Even in a dry run, since only the owner can tell a stray. */
    NEEDLE__TRY(needle__fence_confirm_owner(c->lake->catalog, &c->control, err));
    qsort((void *)known, count, sizeof *known, compare_stems);
    for (size_t i = 0; i < c->listed_count; i++) {
        if (bsearch((const void *)&c->listed[i], (const void *)known, count, sizeof *known, compare_stems))
            continue;
        NEEDLE__TRY(remove_object(c, needle__format("%s/%s", store, c->listed[i]), MAY_HAVE_DRAFT, err));
        c->strays++;
    }
    return NEEDLE_OK;
}

/* A dry run commits no expiry, so the garbage that one would make is not in the catalog. */
static needle_status foresee_garbage(void *context, const needle__part *part, needle_error *err)
{
    gc_pass *c = context;
    if (c->grace_ms > 0 || c->read_by_all != UINT64_MAX) {
        c->waiting++;
        return NEEDLE_OK;
    }
    c->parts++;
    c->bytes += part->identity.size + part->sidecar_bytes;
    return remove_part(c, part->name, NO_DRAFT, err);
}

static needle_status collect_garbage(gc_pass *c, bool listing, needle__expired *expired, needle_error *err)
{
    needle__table_set tables;
    c->now_ms = needle__wall_ms();
    if (c->dry)
        NEEDLE__TRY(heed_cursors(c, err));
    else
        NEEDLE__TRY(needle__fence_confirm_owner(c->lake->catalog, &c->control, err));
    *expired = (needle__expired){.would_drop = foresee_garbage, .context = c};
    needle_status st = needle__table_set_find(c->lake, NULL, &tables, &c->control, err);
    if (st == NEEDLE_OK)
        st = needle__retention_apply(c->lake, &tables, c->dry, expired, &c->control, err);
    free(tables.ids);
    NEEDLE__TRY(st);
    c->now_ms = needle__wall_ms();
    if (!c->dry) {
        NEEDLE__TRY(needle__receipt_note_rewrites(c->records, err));
        NEEDLE__TRY(needle__publications_collect(c->lake, c->records, c->now_ms - c->cursor_ms,
                                                 c->grace_ms > 0 ? c->now_ms - c->grace_ms : INT64_MAX, err));
        NEEDLE__TRY(heed_cursors(c, err));
    }
    NEEDLE__TRY(delete_removed_parts(c, err));
    NEEDLE__TRY(sweep_uploads(c, err));
    if (listing)
        NEEDLE__TRY(reconcile(c, err));
    if (!c->dry)
        NEEDLE__TRY(needle__receipt_note_destroyed(c->records, &c->destroyed, err));
    return c->stuck ? needle__fail(err, NEEDLE_EIO, "%s", c->failure.message) : NEEDLE_OK;
}

static void write_report(const gc_pass *c, const needle__expired *expired, needle__buf *out)
{
    needle__json_open(out, NULL, '{');
    needle__json_bool(out, "dry_run", c->dry);
    needle__json_uint(out, "parts_deleted", c->parts);
    needle__json_uint(out, "bytes_deleted", c->bytes);
    needle__json_uint(out, "parts_waiting", c->waiting);
    needle__json_uint(out, "uploads_swept", c->uploads);
    needle__json_uint(out, "strays_deleted", c->strays);
    needle__json_uint(out, "cursors_expired", c->cursors);
    needle__json_uint(out, "erasures_destroyed", c->destroyed);
    needle__retention_report(expired, out);
    if (c->dry) {
        needle__json_open(out, "objects", '[');
        needle__buf_append(out, c->objects.data, c->objects.size);
        needle__json_close(out, ']');
    }
    needle__json_close(out, '}');
    out->failed |= c->objects.failed;
}

static int64_t milliseconds(uint64_t seconds, uint64_t usual)
{
    return (int64_t)NEEDLE__MIN(seconds ? seconds : usual, (uint64_t)1 << 40) * 1000;
}

needle_status needle_lake_gc(needle_lake *lake, const needle_gc_options *opts, char **report,
                             needle_error *err)
{
    needle_gc_options o;
    needle__expired expired = {0};
    needle__buf json = {0};
    NEEDLE__TRY(needle__upkeep_begin(lake, report, err));
    NEEDLE__TRY(NEEDLE__OPTIONS(&o, opts, err));
    NEEDLE__TRY(
        needle__flags_check(o.flags, NEEDLE_GC_NO_GRACE | NEEDLE_GC_RECONCILE | NEEDLE_GC_DRY_RUN, err));
    gc_pass c = {
        .lake = lake,
        .dry = o.flags & NEEDLE_GC_DRY_RUN,
        .grace_ms = o.flags & NEEDLE_GC_NO_GRACE ? 0 : milliseconds(o.grace_seconds, GRACE_SECONDS),
        .upload_ms = milliseconds(o.upload_seconds, UPLOAD_SECONDS),
        .cursor_ms = milliseconds(o.cursor_seconds, CURSOR_SECONDS),
    };
    NEEDLE__TRY(needle__control_init(&c.control, o.hooks, 0, err));
    c.records = (needle__records){lake->catalog, &c.arena, &c.control};
    needle_status st = collect_garbage(&c, o.flags & NEEDLE_GC_RECONCILE, &expired, err);
    write_report(&c, &expired, &json);
    needle__buf_release(&c.objects);
    needle__arena_release(&c.arena);
    free((void *)c.listed);
    return needle__upkeep_end(st, &json, report, err);
}
