/* Every attempt of one commit has the same snapshot id, and names the snapshot that it must follow. So at
 * most one attempt lands, even if an earlier one is still on its way, and a reload shows whether any has. */
#include "iceberg_writer/writer.h"

#include <assert.h>
#include <time.h>

#include "base/memory.h"
#include "base/system.h"
#include "iceberg_writer/catalogs.h"
#include "iceberg_writer/rebase.h"

enum { MOST_ATTEMPTS = 8, FIRST_PAUSE_MS = 10 };

needle_status needle__ice_writer_open(needle__ice_writer *writer, const needle_iceberg_table *table,
                                      needle_store *store, const needle__control *control, needle_error *err)
{
    *writer = (needle__ice_writer){0};
    NEEDLE__TRY(needle__ice_table_options(table, &writer->options, err));
    if (writer->options.tag || writer->options.snapshot_id)
        return needle__fail(err, NEEDLE_EINVAL, "a tag or a snapshot cannot be changed; give a branch");
    NEEDLE__TRY(needle__store_use(store, &writer->store, err));
    return needle__ice_version_load(&writer->base, &writer->options, writer->store, control, err);
}

void needle__ice_writer_close(needle__ice_writer *writer)
{
    needle__ice_version_release(&writer->base);
    needle_store_close(writer->store);
    *writer = (needle__ice_writer){0};
}

needle_status needle__ice_writer_amend(needle__ice_writer *writer, json_t *document, needle_error *err)
{
    assert(!writer->base.catalog.lease);
    if (!document)
        return needle__no_memory(err);
    json_decref(writer->base.catalog.metadata);
    writer->base.catalog.metadata = document;
    writer->amended = true;
    return needle__ice_version_parse(&writer->base, &writer->options, err);
}

needle_status needle__ice_writer_create(needle__ice_writer *writer, const char *location, json_t *document,
                                        needle_store *store, const needle__control *control,
                                        needle_error *err)
{
    *writer = (needle__ice_writer){
        .options = {.struct_size = sizeof writer->options, .catalog = "hadoop", .location = location}};
    needle__ice_catalog *catalog = &writer->base.catalog;
    catalog->label = needle__strdup(location);
    catalog->bookmark.successor = needle__format("%s/metadata/v1.metadata.json", location);
    needle_status st = catalog->label && catalog->bookmark.successor
                           ? needle__store_use(store, &writer->store, err)
                           : needle__no_memory(err);
    if (st != NEEDLE_OK) {
        json_decref(document);
        return st;
    }
    writer->base.table = (needle__ice_table){.store = writer->store, .control = control};
    return needle__ice_writer_amend(writer, document, err);
}

needle_status needle__ice_commit_document(const needle__ice_writer *writer, needle_error *err)
{
    bool unsure;
    assert(writer->amended);
    return needle__ice_hadoop_commit(&writer->base, "main", NULL, &unsure, err);
}

typedef struct {
    const needle__ice_writer *writer;
    const needle__ice_change *change;
    needle__ice_outcome *outcome;
    needle__buf written; /* the paths of the last attempt's metadata files */
    bool sent;           /* the last attempt reached the step that commits */
    bool unsure;         /* and that step gave no clear answer */
} committer;

static needle_status attempt(committer *c, const needle__ice_version *parent, needle_error *err)
{
    const needle_iceberg_table *options = &c->writer->options;
    const char *branch = options->branch ? options->branch : "main";
    json_t *snapshot;
    c->sent = c->unsure = false;
    NEEDLE__TRY(
        needle__ice_snapshot_write(parent, c->change, c->outcome->snapshot_id, &c->written, &snapshot, err));
    needle__doc_int64(snapshot, "sequence-number", &c->outcome->sequence);
    c->sent = true;
    needle_status st =
        parent->catalog.lease
            ? needle__ice_rest_commit(parent, options, c->writer->store, branch, snapshot, &c->unsure, err)
            : needle__ice_hadoop_commit(parent, branch, snapshot, &c->unsure, err);
    c->outcome->unsure |= c->unsure;
    json_decref(snapshot);
    return st;
}

/* For an attempt that is known not to have landed so far. A file that stays is only an orphan. */
static void discard(committer *c)
{
    needle__bytes paths = needle__buf_bytes(&c->written);
    for (const char *path; !c->unsure && needle__bytes_string(&paths, &path);)
        needle__ice_remove(&c->writer->base.table, path, NULL);
    c->written.size = 0;
}

/* Even a refusal is checked, since a proxy or the HTTP library may have sent the request a second time. */
static needle_status reload(committer *c, needle__ice_version *now, bool *landed, needle_error *err)
{
    const needle__ice_writer *writer = c->writer;
    needle__ice_version_release(now);
    needle_status st =
        needle__ice_version_load(now, &writer->options, writer->store, writer->base.table.control, err);
    const json_t *own =
        needle__ice_find_item(now->catalog.metadata, "snapshots", "snapshot-id", c->outcome->snapshot_id);
    *landed = own != NULL;
    if (own) {
        needle__doc_int64(own, "sequence-number", &c->outcome->sequence);
        return NEEDLE_OK;
    }
    if (st == NEEDLE_OK)
        discard(c);
    else
        c->outcome->unsure |= c->sent;
    return st;
}

/* A catalog refuses a sequence number that another branch has just taken as a bad request. */
static bool is_worth_repeating(const committer *c, needle_status st, const needle__ice_version *now)
{
    int64_t last = json_integer_value(json_object_get(now->catalog.metadata, "last-sequence-number"));
    if (c->writer->amended || !c->sent)
        return false;
    return c->unsure || st == NEEDLE_ECONFLICT || (st == NEEDLE_EINVAL && last >= c->outcome->sequence);
}

static void pause_before(int attempt_number, int64_t seed)
{
    long longest = (long)FIRST_PAUSE_MS << attempt_number;
    long ms = longest / 2 + (long)(seed >> attempt_number) % (longest / 2);
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000}, NULL);
}

static needle_status commit(committer *c, needle__ice_version *now, needle_error *err)
{
    const needle__ice_writer *writer = c->writer;
    bool landed = false;
    if (!writer->amended)
        NEEDLE__TRY(reload(c, now, &landed, err));
    for (int tries = 1;; tries++) {
        if (!writer->amended)
            NEEDLE__TRY(needle__ice_rebase_check(&writer->base, now, c->change, err));
        needle_status st = attempt(c, writer->amended ? &writer->base : now, err);
        if (st == NEEDLE_OK)
            return st;
        if (c->sent)
            pause_before(tries - 1, c->outcome->snapshot_id);
        /* Another writer may have expired the parent, and deleted its manifests, while they were read. */
        int64_t parent_id = now->table.metadata.snapshot_id;
        if (reload(c, now, &landed, NULL) != NEEDLE_OK)
            return st;
        if (landed)
            return NEEDLE_OK;
        bool overtaken =
            !writer->amended && st == NEEDLE_ENOTFOUND && parent_id != now->table.metadata.snapshot_id;
        if (tries == MOST_ATTEMPTS || !(overtaken || is_worth_repeating(c, st, now)))
            return st;
    }
}

needle_status needle__ice_commit(const needle__ice_writer *writer, const needle__ice_change *change,
                                 needle__ice_outcome *out, needle_error *err)
{
    *out = (needle__ice_outcome){0};
    NEEDLE__TRY(needle__random(&out->snapshot_id, sizeof out->snapshot_id, err));
    out->snapshot_id = (out->snapshot_id & INT64_MAX) | 1;
    committer c = {.writer = writer, .change = change, .outcome = out};
    needle__ice_version now = {0};
    needle_status st = commit(&c, &now, err);
    if (st != NEEDLE_OK && !c.sent)
        discard(&c);
    if (st != NEEDLE_OK && out->unsure)
        needle__error_add_prefix(err, st, "snapshot %lld may or may not have been committed",
                                 (long long)out->snapshot_id);
    needle__ice_version_release(&now);
    needle__buf_release(&c.written);
    return st;
}
