#include "iceberg_rewrite/history.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/memory.h"
#include "iceberg_rewrite/deleted_entries.h"

typedef struct {
    needle__ice_holders *holders;
    const needle__ice_job *job;
    const json_t *document;
    needle__ice_live_files last; /* of the snapshot before, whose manifests the next one mostly shares */
    needle__buf holding;         /* the int64 ids of snapshots */
    needle__buf table;           /* its name in Spark SQL, without the catalog's */
    needle__buf steps;           /* JSON items */
    needle__buf step;
} history;

static bool any_holder(const needle__ice_holders *holders, const needle__ice_entry *files, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (needle__ice_holders_rows(holders, files[i].path) > 0)
            return true;
    }
    return false;
}

static needle_status search_snapshot(history *h, const json_t *snapshot, bool *holds, needle_error *err)
{
    needle__ice_table table = *needle__ice_base_table(&h->job->base);
    needle__ice_live_files files;
    table.metadata.snapshot = snapshot;
    const needle__buf *memo = h->last.memo.data ? &h->last.memo : &h->job->base.files.memo;
    needle_status st = needle__ice_live_files_load(&table, needle__buf_bytes(memo), &files, err);
    if (st != NEEDLE_OK) {
        needle__ice_live_files_release(&files);
        return st;
    }
    needle__ice_live_files_release(&h->last);
    h->last = files;
    NEEDLE__TRY(needle__ice_holders_search(h->holders, files.data, files.data_count, true, err));
    *holds = any_holder(h->holders, files.data, files.data_count);
    if (*holds)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__ice_holders_search(h->holders, files.deletes, files.delete_count, true, err));
    *holds = any_holder(h->holders, files.deletes, files.delete_count);
    return *holds ? NEEDLE_OK : needle__ice_deleted_entries_search(h->holders, snapshot, holds, err);
}

static needle_status describe_snapshots(history *h, needle__buf *json, needle_error *err)
{
    const json_t *all = json_object_get(h->document, "snapshots");
    needle__json_open(json, "snapshots_holding_key", '[');
    for (size_t i = 0; i < json_array_size(all); i++) {
        int64_t id;
        bool holds = false;
        needle_error why;
        if (!needle__doc_int64(json_array_get(all, i), "snapshot-id", &id))
            continue;
        needle_status st = search_snapshot(h, json_array_get(all, i), &holds, &why);
        if (st == NEEDLE_ENOMEM || st == NEEDLE_ECANCELLED)
            return needle__fail(err, st, "%s", why.message);
        if (st != NEEDLE_OK)
            needle__control_log(&h->job->control, NEEDLE_LOG_WARNING,
                                "snapshot %" PRId64 " cannot be searched, so it may hold the keys: %s", id,
                                why.message);
        if (st == NEEDLE_OK && !holds)
            continue;
        needle__json_int(json, NULL, id);
        needle__buf_append(&h->holding, &id, sizeof id);
    }
    needle__json_close(json, ']');
    return needle__buf_status(&h->holding, err);
}

static bool is_holding(const history *h, int64_t id)
{
    for (size_t at = 0; at < h->holding.size; at += sizeof id) {
        if ((int64_t)needle__load64(h->holding.data + at) == id)
            return true;
    }
    return false;
}

static void add_identifier(needle__buf *out, needle_text name)
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
    bool quoted =
        name.size == 0 || strspn(name.data, plain) < name.size || strspn(name.data, "0123456789") > 0;
    needle__buf_text(out, quoted ? "`" : "");
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] == '`')
            needle__buf_byte(out, '`');
        needle__buf_byte(out, (uint8_t)name.data[i]);
    }
    needle__buf_text(out, quoted ? "`" : "");
}

static void name_table(history *h)
{
    const needle_iceberg_table *table = &h->job->base.writer.options;
    if (!table->table_name) {
        needle__buf_text(&h->table, "NAMESPACE.TABLE");
        return;
    }
    needle_text level;
    const char *rest = table->table_namespace;
    while (rest && needle__ice_namespace_next(table->table_namespace, &rest, &level)) {
        add_identifier(&h->table, level);
        needle__buf_byte(&h->table, '.');
    }
    add_identifier(&h->table, (needle_text){table->table_name, strlen(table->table_name)});
}

static void end_step(history *h)
{
    needle__json_text(&h->steps, NULL, needle__buf_string(&h->step));
    h->steps.failed |= h->step.failed;
    h->step.size = 0;
}

static void advise_on_ref(history *h, const char *kind, const char *name)
{
    const char *own = h->job->base.writer.options.branch;
    if (strcmp(kind, "tag") == 0) {
        needle__buf_printf(&h->step, "ALTER TABLE CATALOG.%s DROP TAG ", needle__buf_string(&h->table));
        add_identifier(&h->step, (needle_text){name, strlen(name)});
        end_step(h);
    } else if (strcmp(name, own ? own : "main") != 0) {
        needle__buf_printf(&h->step, "Erase the keys from the branch \"%s\" too, or drop that branch", name);
        end_step(h);
    }
}

static void describe_refs(history *h, const char *kind, const char *member, needle__buf *json)
{
    const char *name;
    json_t *ref, *refs = json_object_get(h->document, "refs");
    needle__json_open(json, member, '[');
    json_object_foreach(refs, name, ref)
    {
        int64_t id;
        const char *type = needle__doc_text(ref, "type");
        if (!type || strcmp(type, kind) != 0 || !needle__doc_int64(ref, "snapshot-id", &id) ||
            !is_holding(h, id))
            continue;
        needle__json_text(json, NULL, name);
        advise_on_ref(h, kind, name);
    }
    needle__json_close(json, ']');
}

static void describe_delete_files(history *h, needle__buf *json)
{
    const needle__ice_live_files *files = &h->job->base.files;
    needle__json_open(json, "delete_files_holding_key", '[');
    for (size_t i = 0; i < files->delete_count; i++) {
        if (needle__ice_holders_rows(h->holders, files->deletes[i].path) > 0)
            needle__json_text(json, NULL, files->deletes[i].path);
    }
    needle__json_close(json, ']');
    if (!any_holder(h->holders, files->deletes, files->delete_count))
        return;
    needle__buf_text(&h->step, "Optimize the table, which applies and drops the delete files that name the "
                               "keys, and then erase the keys again");
    end_step(h);
}

/* Starts a call of one of Spark's procedures. */
static void begin_call(history *h, const char *procedure)
{
    needle__buf_printf(&h->step, "CALL CATALOG.system.%s(table => '", procedure);
    for (const char *c = needle__buf_string(&h->table); *c; c++) {
        if (*c == '\'' || *c == '\\')
            needle__buf_byte(&h->step, '\\');
        needle__buf_byte(&h->step, (uint8_t)*c);
    }
    needle__buf_byte(&h->step, '\'');
}

/* The head of the erased branch is left out, since it cannot expire. Without `older_than`, the call would
 * also expire every snapshot that is more than five days old. */
static void advise_on_snapshots(history *h)
{
    size_t listed = 0;
    begin_call(h, "expire_snapshots");
    needle__buf_text(&h->step, ", older_than => TIMESTAMP '1970-01-02 00:00:00', snapshot_ids => ARRAY(");
    for (size_t at = 0; at < h->holding.size; at += sizeof(int64_t)) {
        int64_t id = (int64_t)needle__load64(h->holding.data + at);
        if (id != needle__ice_base_table(&h->job->base)->metadata.snapshot_id)
            needle__buf_printf(&h->step, "%s%" PRId64 "L", listed++ > 0 ? ", " : "", id);
    }
    needle__buf_text(&h->step, "))");
    if (listed > 0)
        end_step(h);
}

static needle_status describe(history *h, needle__buf *json, needle_error *err)
{
    name_table(h);
    NEEDLE__TRY(describe_snapshots(h, json, err));
    describe_delete_files(h, json);
    describe_refs(h, "branch", "branches_holding_key", json);
    describe_refs(h, "tag", "tags_holding_key", json);
    advise_on_snapshots(h);
    needle__json_bool(json, "gone", h->holding.size == 0);
    needle__json_open(json, "steps", '[');
    needle__buf_append(json, h->steps.data, h->steps.size);
    needle__json_close(json, ']');
    NEEDLE__TRY(needle__buf_status(&h->table, err));
    return needle__buf_status(&h->steps, err);
}

needle_status needle__ice_history_describe(needle__ice_holders *holders, needle__buf *json, needle_error *err)
{
    const needle__ice_job *job = holders->job;
    history h = {.holders = holders, .job = job, .document = job->base.writer.base.catalog.metadata};
    needle_status st = describe(&h, json, err);
    needle__ice_live_files_release(&h.last);
    needle__buf_release(&h.holding);
    needle__buf_release(&h.table);
    needle__buf_release(&h.steps);
    needle__buf_release(&h.step);
    return st;
}
