#include "lake/publish/publishing.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/json.h"
#include "base/memory.h"
#include "catalog/table_load.h"
#include "column/text.h"
#include "iceberg_writer/delete_writer.h"
#include "lake/publish/folder.h"
#include "lake/publish/left_out.h"
#include "lake/publish/schema.h"
#include "store/uri.h"

enum { MOST_ATTEMPTS = 16, DEFAULT_FORMAT_VERSION = 2 };

/* One attempt. Its arrays live in the arena of the folder's records. */
typedef struct {
    needle__published_folder folder;
    int format_version;
    needle__table_def *table;
    needle__catalog_point since; /* what the current snapshot shows */
    int64_t last_part;
    needle__table_changes changes;
    bool *left_out; /* for each column */
    needle__ice_change change;
    uint64_t parts_added, parts_masked;
    int64_t snapshot_id;
    bool committed;
} publisher;

static void *allocate(const publisher *p, size_t count, size_t size)
{
    return needle__arena_alloc(p->folder.records.arena, count, size);
}

static needle_status load(publisher *p, uint64_t wanted_version, needle_error *err)
{
    needle__published_folder *folder = &p->folder;
    NEEDLE__TRY(needle__published_load(folder, err));
    NEEDLE__TRY(needle__table_load(folder->table.table_id, folder->table.spec, &p->table, err));
    p->format_version = wanted_version ? (int)wanted_version : DEFAULT_FORMAT_VERSION;
    if (folder->version == 0)
        return NEEDLE_OK;
    const needle__ice_version *base = &folder->writer.base;
    if (wanted_version && p->format_version != base->format_version)
        return needle__fail(err, NEEDLE_EINVAL,
                            "the table is published in format version %d; to change that, stop publishing it "
                            "first",
                            base->format_version);
    const json_t *snapshot = base->table.metadata.snapshot;
    p->format_version = base->format_version;
    p->snapshot_id = base->table.metadata.snapshot_id;
    p->since.seq = (uint64_t)needle__published_number(snapshot, NEEDLE__SUMMARY_SEQ);
    p->since.nonce = needle__published_number(snapshot, NEEDLE__SUMMARY_NONCE);
    p->last_part = needle__published_number(snapshot, NEEDLE__SUMMARY_LAST_PART);
    if (p->since.seq > 0 && p->since.seq >= folder->table.seq)
        return NEEDLE_OK;
    needle__error_set(err, NEEDLE_EINVAL, "another program has changed its current snapshot");
    return needle__published_broken(folder, NEEDLE_EINVAL, err);
}

static needle_status read_changes(publisher *p, needle__catalog_point since, needle__table_changes *out,
                                  needle_error *err)
{
    needle__published_folder *folder = &p->folder;
    needle_status st =
        needle__table_changes_read(folder->lake, folder->records, &folder->table, since, out, err);
    return st == NEEDLE_ESTALE ? needle__published_broken(folder, st, err) : st;
}

static bool is_published(const publisher *p, size_t column)
{
    return p->folder.version > 0 &&
           needle__field_pair(&p->folder.writer.base.table.metadata.schemas[0],
                              &p->table->schema.children[column], NEEDLE__BY_ID) >= 0;
}

static needle_status find_lacking(const publisher *p, const needle__table_changes *changes,
                                  const bool *suspects, needle_error *err)
{
    return needle__left_out_find(p->folder.lake, p->table, &changes->changed, suspects, p->left_out,
                                 p->folder.records.control, err);
}

/* Earlier parts are examined only for the columns that they may change. They are listed before the changes
 * are, so every part of the new snapshot is in one of the two lists. */
static needle_status examine_earlier_parts(publisher *p, bool *suspects, needle_error *err)
{
    bool any = false;
    for (size_t i = 0; i < p->table->schema.child_count; i++) {
        bool may_lag = needle__column_may_lag(&p->table->columns[i]);
        bool withheld = may_lag && !is_published(p, i);
        suspects[i] = p->changes.altered ? may_lag : withheld && p->changes.removed.count > 0;
        p->left_out[i] |= withheld && !suspects[i];
        any |= suspects[i];
    }
    if (!any)
        return NEEDLE_OK;
    needle__table_changes all;
    needle_status st = read_changes(p, (needle__catalog_point){0}, &all, err);
    if (st == NEEDLE_OK)
        st = find_lacking(p, &all, suspects, err);
    needle__table_changes_release(&all);
    NEEDLE__TRY(st);
    needle__table_changes_release(&p->changes);
    return read_changes(p, p->since, &p->changes, err);
}

static needle_status choose_columns(publisher *p, needle_error *err)
{
    size_t count = p->table->schema.child_count;
    bool *suspects = allocate(p, count, sizeof *suspects);
    p->left_out = allocate(p, count, sizeof *p->left_out);
    if (!suspects || !p->left_out)
        return needle__no_memory(err);
    if (p->folder.version > 0)
        NEEDLE__TRY(examine_earlier_parts(p, suspects, err));
    for (size_t i = 0; i < count; i++) {
        suspects[i] = needle__column_may_lag(&p->table->columns[i]);
        p->left_out[i] |= p->table->columns[i].kind == NEEDLE__COLUMN_ALIAS;
    }
    return find_lacking(p, &p->changes, suspects, err);
}

static needle_status amend_document(publisher *p, needle_error *err)
{
    needle__published_folder *folder = &p->folder;
    char uuid[NEEDLE__UUID_TEXT_SIZE];
    NEEDLE__TRY(needle__random_uuid(uuid, err));
    json_t *document = folder->version > 0 ? json_incref(folder->writer.base.catalog.metadata)
                                           : needle__published_document(folder->uri, uuid, p->format_version);
    if (!document || !needle__published_set_schema(document, p->table, p->left_out)) {
        json_decref(document);
        return needle__no_memory(err);
    }
    if (folder->version > 0)
        return needle__ice_writer_amend(&folder->writer, document, err);
    return needle__ice_writer_create(&folder->writer, folder->uri, document, folder->lake->store,
                                     folder->records.control, err);
}

/* The time column alone gets bounds, and not even that one if it is a key. So no key is ever in the metadata.
 */
static needle_status bound_times(const publisher *p, const needle__published_part *part,
                                 needle__ice_file *file, needle_error *err)
{
    const needle__table_def *table = p->table;
    size_t time = (size_t)table->time;
    if (table->time < 0 || time == table->packing_key || time == table->lookup_key ||
        table->schema.children[time].type != NEEDLE__TIMESTAMP || part->min_ms > part->max_ms ||
        part->min_ms < INT64_MIN / 1000 || part->max_ms >= INT64_MAX / 1000)
        return NEEDLE_OK;
    needle__ice_column_stats *stats = allocate(p, 1, sizeof *stats);
    int64_t *micros = allocate(p, 2, sizeof *micros);
    if (!stats || !micros)
        return needle__no_memory(err);
    micros[0] = part->min_ms * 1000;
    micros[1] = part->max_ms * 1000;
    if (needle__time_unit_ns(&table->schema.children[time]) < 1000000)
        micros[1] += 999;
    *stats = needle__ice_column_unknown(table->schema.children[time].id);
    stats->values = (int64_t)part->rows;
    stats->nulls = part->null_times ? NEEDLE__ICE_UNKNOWN : 0;
    stats->lower = (needle__bytes){(const uint8_t *)&micros[0], sizeof micros[0]};
    stats->upper = (needle__bytes){(const uint8_t *)&micros[1], sizeof micros[1]};
    file->columns = stats;
    file->column_count = 1;
    return NEEDLE_OK;
}

static needle_status write_mask(const publisher *p, const needle__ice_entry *data, needle__row_ranges mask,
                                needle__ice_file *out, needle_error *err)
{
    const needle__ice_version *base = &p->folder.writer.base;
    needle__arena *arena = p->folder.records.arena;
    char *made;
    NEEDLE__TRY(needle__control_check(p->folder.records.control, err));
    NEEDLE__TRY(needle__ice_new_path(base, p->format_version >= 3 ? "-deletes.puffin" : "-deletes.parquet",
                                     &made, err));
    const char *path = needle__arena_text(arena, made);
    free(made);
    return path ? needle__ice_deletes_write(base, path, data, mask, arena, out, err) : needle__no_memory(err);
}

/* Ids rise from commit to commit, so they tell the parts that are published from those that came since. */
static needle_status plan_files(publisher *p, needle_error *err)
{
    const needle__published_parts *changed = &p->changes.changed, *gone = &p->changes.removed;
    needle__ice_file *added = allocate(p, 2 * changed->count, sizeof *added);
    needle__ice_entry *removed = allocate(p, gone->count, sizeof *removed);
    if (!added || !removed)
        return needle__no_memory(err);
    needle__ice_change *change = &p->change;
    *change = (needle__ice_change){.added = added, .removed = removed, .merge_manifests = true};
    for (size_t i = 0; i < gone->count; i++) {
        if (gone->items[i].id <= p->last_part)
            removed[change->removed_count++] = (needle__ice_entry){.path = gone->items[i].uri, .target = ""};
    }
    for (size_t i = 0; i < changed->count; i++) {
        const needle__published_part *part = &changed->items[i];
        needle__ice_file file = needle__ice_file_empty();
        file.entry =
            (needle__ice_entry){.path = part->uri, .size = part->size, .rows = part->rows, .target = ""};
        if (part->id > p->last_part) {
            NEEDLE__TRY(bound_times(p, part, &file, err));
            added[change->added_count++] = file;
            p->last_part = part->id;
            p->parts_added++;
        }
        if (part->mask.count > 0) {
            NEEDLE__TRY(write_mask(p, &file.entry, part->mask, &added[change->added_count++], err));
            p->parts_masked++;
        }
    }
    return NEEDLE_OK;
}

/* Their footers make Spark skip rows that match a filter. */
static needle_status refuse_old_parts(const char *name, const needle__published_parts *parts,
                                      needle_error *err)
{
    size_t count = 0;
    for (size_t i = 0; i < parts->count; i++)
        count += parts->items[i].is_old;
    if (count == 0)
        return NEEDLE_OK;
    return needle__fail(
        err, NEEDLE_EUNSUPPORTED,
        "release 0.1.0 wrote %zu of the parts of \"%s\", and other engines would misread them; "
        "rewrite them with `needle compact --table %s`, and publish again",
        count, name, name);
}

static const char *operation(const publisher *p)
{
    if (p->change.removed_count + p->parts_masked == 0)
        return "append";
    return p->parts_added > 0 ? "overwrite" : "delete";
}

static needle_status commit(publisher *p, needle_error *err)
{
    const struct {
        const char *name;
        int64_t value;
    } facts[] = {{NEEDLE__SUMMARY_SEQ, (int64_t)p->changes.point.seq},
                 {NEEDLE__SUMMARY_NONCE, p->changes.point.nonce},
                 {NEEDLE__SUMMARY_LAST_PART, p->last_part},
                 {NEEDLE__SUMMARY_VERSION, p->folder.version + 1}};
    char texts[NEEDLE__COUNT(facts)][24];
    const char *summary[2 * NEEDLE__COUNT(facts)];
    for (size_t i = 0; i < NEEDLE__COUNT(facts); i++) {
        snprintf(texts[i], sizeof texts[i], "%" PRId64, facts[i].value);
        summary[2 * i] = facts[i].name;
        summary[2 * i + 1] = texts[i];
    }
    needle__ice_change change = p->change;
    change.operation = operation(p);
    change.summary = summary;
    change.summary_count = NEEDLE__COUNT(facts);
    needle__ice_outcome outcome;
    NEEDLE__TRY(needle__ice_commit(&p->folder.writer, &change, &outcome, err));
    p->folder.version++;
    p->since = p->changes.point;
    p->snapshot_id = outcome.snapshot_id;
    p->committed = true;
    return NEEDLE_OK;
}

static needle_status catch_up(publisher *p, needle_error *err)
{
    NEEDLE__TRY(read_changes(p, p->since, &p->changes, err));
    NEEDLE__TRY(choose_columns(p, err));
    if (p->folder.table.changed_seq <= p->since.seq)
        return NEEDLE_OK;
    NEEDLE__TRY(refuse_old_parts(p->table->name, &p->changes.changed, err));
    NEEDLE__TRY(amend_document(p, err));
    NEEDLE__TRY(plan_files(p, err));
    return commit(p, err);
}

static needle_status report(const publisher *p, needle__buf *json, needle_error *err)
{
    const char *metadata = needle__published_metadata_uri(&p->folder, p->folder.version);
    if (!metadata)
        return needle__no_memory(err);
    needle__json_open(json, NULL, '{');
    needle__json_text(json, "table", p->table->name);
    needle__uri_report(json, "location", p->folder.uri);
    needle__uri_report(json, "metadata_location", metadata);
    needle__json_int(json, "format_version", p->format_version);
    needle__json_next(json, "snapshot");
    needle__buf_printf(json, "\"%" PRId64 "\"", p->snapshot_id);
    needle__json_uint(json, "seq", p->since.seq);
    needle__json_bool(json, "committed", p->committed);
    needle__json_uint(json, "parts_added", p->parts_added);
    needle__json_uint(json, "parts_removed", p->change.removed_count);
    needle__json_uint(json, "parts_masked", p->parts_masked);
    needle__json_open(json, "columns_left_out", '[');
    for (size_t i = 0; i < p->table->schema.child_count; i++) {
        if (p->left_out[i])
            needle__json_text(json, NULL, p->table->schema.children[i].name);
    }
    needle__buf_text(json, "]}");
    return NEEDLE_OK;
}

/* A table that is refused gets no record, which would make garbage collection and receipts wait for it. */
static needle_status check_parts(needle_lake *lake, needle__records r, const needle__publication *table,
                                 needle_error *err)
{
    needle__table_changes all;
    needle_status st = needle__table_changes_read(lake, r, table, (needle__catalog_point){0}, &all, err);
    if (st == NEEDLE_OK)
        st = refuse_old_parts(table->name, &all.changed, err);
    needle__table_changes_release(&all);
    return st;
}

/* The record comes before any part is listed for a snapshot, so garbage collection spares every such part. */
static needle_status begin_publication(needle_lake *lake, needle__records r, int64_t table_id,
                                       needle_error *err)
{
    needle__publication table;
    needle__table_def *def;
    NEEDLE__TRY(needle__publication_find(r, NULL, table_id, &table, err));
    if (table.published && !table.stopping)
        return NEEDLE_OK;
    if (!table.spec)
        return needle__fail(err, NEEDLE_ENOTFOUND, "the table has been dropped");
    NEEDLE__TRY(needle__table_load(table_id, table.spec, &def, err));
    bool is_view = def->view != NULL;
    needle__table_release(def);
    if (is_view)
        return needle__fail(err, NEEDLE_EINVAL,
                            "\"%s\" is a view, whose files hold only partial results; publish its source",
                            table.name);
    NEEDLE__TRY(check_parts(lake, r, &table, err));
    if (table.stopping)
        NEEDLE__TRY(needle__publish_stop(lake, r, &table, NULL, err));
    return needle__publication_begin(r, table_id, err);
}

static needle_status attempt(needle_lake *lake, needle__records r, int64_t table_id, uint64_t format_version,
                             needle__buf *json, needle_error *err)
{
    needle__arena arena = {0};
    publisher p = {0};
    r.arena = &arena;
    needle_status st = needle__published_locate(&p.folder, lake, r, table_id, err);
    if (st == NEEDLE_OK)
        st = load(&p, format_version, err);
    if (st == NEEDLE_OK)
        st = catch_up(&p, err);
    if (st == NEEDLE_OK)
        st = needle__published_announce(&p.folder, p.folder.version, p.since.seq, err);
    if (st == NEEDLE_OK)
        st = report(&p, json, err);
    needle__table_changes_release(&p.changes);
    needle__table_release(p.table);
    needle__ice_writer_close(&p.folder.writer);
    needle__arena_release(&arena);
    return st;
}

/* A file goes missing when garbage collection has moved on to a newer version of the metadata. */
needle_status needle__publish(needle_lake *lake, needle__records r, int64_t table_id, bool begin,
                              uint64_t format_version, needle__buf *json, needle_error *err)
{
    needle_status st = begin ? NEEDLE_ECONFLICT : NEEDLE_OK;
    for (int i = 0; i < MOST_ATTEMPTS && st == NEEDLE_ECONFLICT; i++)
        st = begin_publication(lake, r, table_id, err);
    NEEDLE__TRY(st);
    st = NEEDLE_ECONFLICT;
    for (int i = 0; i < MOST_ATTEMPTS && (st == NEEDLE_ECONFLICT || st == NEEDLE_ENOTFOUND); i++)
        st = attempt(lake, r, table_id, format_version, json, err);
    return st;
}
