#include "source/delta/replay.h"

#include "base/memory.h"
#include "base/system.h"
#include "source/delta/actions.h"
#include "source/delta/checkpoint.h"

enum { REMOTE_READS_AT_ONCE = 16, NS_PER_MS = 1000000 };

/* Consecutive commits that are fetched together. */
typedef struct {
    const needle__delta_table *table;
    int64_t first;
    struct commit {
        char *uri;
        needle__buf text;
        needle__identity identity;
        bool missing;
    } commits[REMOTE_READS_AT_ONCE];
} wave;

/* A listing may miss a commit that is made while it runs, so only a read proves one missing. */
static needle_status fetch_commit(void *context, size_t task, size_t worker, needle_error *err)
{
    (void)worker;
    wave *w = context;
    struct commit *c = &w->commits[task];
    NEEDLE__TRY(needle__control_check(w->table->control, err));
    c->uri = needle__delta_commit_uri(w->table, w->first + (int64_t)task);
    if (!c->uri)
        return needle__no_memory(err);
    needle_status st = needle__store_get(w->table->store, c->uri, NEEDLE__DELTA_FILE_LIMIT, &c->text,
                                         &c->identity, w->table->control, err);
    c->missing = st == NEEDLE_ENOTFOUND;
    return c->missing ? NEEDLE_OK : st;
}

/* The file's time serves a commit that states none. */
static needle_status reach(needle__delta_snapshot *s, int64_t version, const char *uri,
                           const needle__identity *identity, needle_error *err)
{
    s->version = version;
    s->timestamp_ms = identity->mtime_ns / NS_PER_MS;
    s->witness = needle__arena_text(&s->arena, uri);
    s->witness_identity = *identity;
    return s->witness ? NEEDLE_OK : needle__no_memory(err);
}

static needle_status apply_wave(const wave *w, size_t count, const needle__delta_listing *listing,
                                needle__delta_snapshot *s, needle_error *err)
{
    for (size_t i = 0; i < count; i++) {
        const struct commit *c = &w->commits[i];
        if (c->missing)
            return needle__delta_fail_missing(w->table, listing, w->first + (int64_t)i, err);
        NEEDLE__TRY(reach(s, w->first + (int64_t)i, c->uri, &c->identity, err));
        needle_status st = needle__delta_apply_lines(&(needle__delta_target){w->table, s, NULL},
                                                     needle__buf_bytes(&c->text), err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "Delta log entry %s", c->uri);
    }
    return NEEDLE_OK;
}

static needle_status apply_commits(const needle__delta_table *table, const needle__delta_listing *listing,
                                   int64_t first, needle__delta_snapshot *s, needle_error *err)
{
    int64_t at_once = needle__uri_is_local(table->folder) ? 1 : REMOTE_READS_AT_ONCE;
    while (first <= listing->newest) {
        wave w = {.table = table, .first = first};
        size_t count = (size_t)NEEDLE__MIN(at_once, listing->newest - first + 1);
        needle_status st = needle__parallel(count, count, fetch_commit, &w, err);
        if (st == NEEDLE_OK)
            st = apply_wave(&w, count, listing, s, err);
        for (size_t i = 0; i < count; i++) {
            free(w.commits[i].uri);
            needle__buf_release(&w.commits[i].text);
        }
        NEEDLE__TRY(st);
        first += (int64_t)count;
    }
    return NEEDLE_OK;
}

static needle_status compare_totals(const needle__delta_snapshot *s, const json_t *checksum, const char *uri,
                                    needle_error *err)
{
    uint64_t bytes = 0, deleted = 0;
    for (size_t i = 0; i < s->file_count; i++) {
        bytes += s->files[i].size;
        deleted += s->files[i].vector.rows;
    }
    const struct {
        const char *member, *noun;
        uint64_t found;
    } totals[] = {{"numFiles", "files", s->file_count},
                  {"tableSizeBytes", "bytes", bytes},
                  {"numDeletedRecordsOpt", "deleted rows", deleted}};
    for (size_t i = 0; i < NEEDLE__COUNT(totals); i++) {
        int64_t stated;
        if (needle__doc_int64(checksum, totals[i].member, &stated) && (uint64_t)stated != totals[i].found)
            return needle__fail(err, NEEDLE_ECORRUPT,
                                "the Delta log up to %s gives %" PRIu64 " %s, but %s counts %" PRId64
                                "; a log entry or checkpoint was cut or changed",
                                s->witness, totals[i].found, totals[i].noun, strrchr(uri, '/') + 1, stated);
    }
    return NEEDLE_OK;
}

/* Only a version's checksum file can show that a commit was cut at the end of a line. That file is optional,
 * so one that cannot be parsed proves nothing ("Version Checksum File"). */
static needle_status check_totals(const needle__delta_table *table, const needle__delta_listing *listing,
                                  const needle__delta_snapshot *s, needle_error *err)
{
    const needle__delta_log_file *file =
        needle__delta_listing_find(listing, s->version, NEEDLE__DELTA_CHECKSUM);
    if (!file)
        return NEEDLE_OK;
    needle__buf text = {0};
    json_t *checksum = NULL;
    needle_status st = needle__store_get(table->store, file->uri, NEEDLE__DELTA_FILE_LIMIT, &text, NULL,
                                         table->control, err);
    if (st == NEEDLE_OK)
        st = needle__doc_parse(needle__buf_bytes(&text), &checksum, err);
    if (st == NEEDLE_OK)
        st = compare_totals(s, checksum, file->uri, err);
    else if (st == NEEDLE_ENOTFOUND || st == NEEDLE_ECORRUPT)
        st = NEEDLE_OK;
    json_decref(checksum);
    needle__buf_release(&text);
    return st;
}

static needle_status finish(const needle__delta_table *table, const needle__delta_listing *listing,
                            int64_t first, needle__delta_snapshot *s, needle_error *err)
{
    NEEDLE__TRY(apply_commits(table, listing, first, s, err));
    needle__delta_snapshot_settle(s);
    if (!s->protocol || !s->metadata)
        return needle__fail(err, NEEDLE_ECORRUPT,
                            "the Delta log entry %s/" NEEDLE__DELTA_LOG "/" NEEDLE__DELTA_VERSION
                            ".json lacks the table's protocol or metadata",
                            table->folder, (int64_t)0);
    return check_totals(table, listing, s, err);
}

static needle_status start_anew(const needle__delta_table *table, needle__delta_listing *listing,
                                needle__delta_snapshot *s, needle_error *err)
{
    NEEDLE__TRY(needle__delta_list(table, 0, listing, err));
    if (listing->newest < 0)
        return needle__fail(err, NEEDLE_ENOTFOUND, "%s/" NEEDLE__DELTA_LOG " holds no entry of a Delta log",
                            table->folder);
    const needle__delta_log_file *checkpoint = needle__delta_listing_checkpoint(listing);
    if (!checkpoint)
        return finish(table, listing, 0, s, err);
    NEEDLE__TRY(reach(s, checkpoint->version, checkpoint->uri, &checkpoint->identity, err));
    NEEDLE__TRY(needle__delta_checkpoint_load(table, checkpoint, (size_t)checkpoint->part_count, s, err));
    /* A checkpoint lacks the time of its commit, and applying that commit again changes nothing else. */
    bool repeat = s->version == listing->newest &&
                  needle__delta_listing_find(listing, s->version, NEEDLE__DELTA_COMMIT);
    return finish(table, listing, s->version + !repeat, s, err);
}

static const needle__delta_log_file *find_witness(const needle__delta_listing *listing,
                                                  const needle__delta_snapshot *s)
{
    for (size_t i = 0; i < listing->count && listing->files[i].version == s->version; i++) {
        if (strcmp(listing->files[i].uri, s->witness) == 0)
            return &listing->files[i];
    }
    return NULL;
}

/* The version of the snapshot, if its commit has become shorter since it was read, or else -1. */
static int64_t cut_version(const needle__delta_listing *listing, const needle__delta_snapshot *s)
{
    const needle__delta_log_file *witness = find_witness(listing, s);
    bool cut =
        witness && witness->kind == NEEDLE__DELTA_COMMIT && witness->identity.size < s->witness_identity.size;
    return cut ? s->version : -1;
}

/* A commit that has lost its last lines can still be parsed, and would bring deleted rows back. */
static needle_status check_uncut(const needle__delta_table *table, const needle__delta_listing *listing,
                                 int64_t cut, const needle__delta_snapshot *s, needle_error *err)
{
    const needle__delta_log_file *checkpoint = needle__delta_listing_checkpoint(listing);
    if (cut < 0 || !s->had_indexed_id || (checkpoint && checkpoint->version >= cut))
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_ECORRUPT,
                        "the Delta log entry %s/" NEEDLE__DELTA_LOG "/" NEEDLE__DELTA_VERSION
                        ".json is shorter than when it was indexed; restore it, or build a new index",
                        table->folder, cut);
}

/* NEEDLE_ENOTFOUND or NEEDLE_ECORRUPT if the log does not lead on from the snapshot. */
static needle_status resume(const needle__delta_table *table, needle__delta_listing *listing,
                            needle__delta_snapshot *s, needle_error *err)
{
    NEEDLE__TRY(needle__delta_list(table, s->version, listing, err));
    const needle__delta_log_file *witness = find_witness(listing, s);
    if (!witness || !needle__identity_equal(&witness->identity, &s->witness_identity))
        return NEEDLE_ENOTFOUND;
    if (listing->newest > s->version)
        return finish(table, listing, s->version + 1, s, err);
    needle__delta_snapshot_settle(s);
    return NEEDLE_OK;
}

needle_status needle__delta_replay(const needle__delta_table *table, needle__delta_snapshot *s,
                                   needle_error *err)
{
    needle__delta_listing listing = {0};
    needle_status st = s->witness ? resume(table, &listing, s, err) : NEEDLE_ENOTFOUND;
    if (st == NEEDLE_ENOTFOUND || st == NEEDLE_ECORRUPT) {
        int64_t cut = s->witness ? cut_version(&listing, s) : -1;
        needle__delta_listing_release(&listing);
        needle__delta_snapshot_release(s);
        st = start_anew(table, &listing, s, err);
        if (st == NEEDLE_OK)
            st = check_uncut(table, &listing, cut, s, err);
    }
    needle__delta_listing_release(&listing);
    return st;
}
