#include "iceberg_writer/snapshot.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/system.h"
#include "iceberg_writer/manifest_reader.h"
#include "iceberg_writer/manifest_writer.h"
#include "iceberg_writer/summary.h"
#include "source/formats/avro/schema.h"
#include "source/formats/hash_map.h"

/* Manifests are merged in tiers, FAN_IN of one size at a time, so an entry is rewritten at most TIERS times
 * however large the table grows. */
enum { FAN_IN = 16, TIERS = 3, MOST_ENTRIES = FAN_IN * FAN_IN * FAN_IN };

typedef struct {
    const needle__ice_version *parent;
    const needle__ice_change *change;
    int64_t snapshot_id, sequence;
    needle__arena arena;
    needle__buf *written;

    needle__hash_map doomed;  /* from the path of a removed file to whether it has been found */
    needle__hash_map targets; /* the data files that lose the position deletes that name only them */
    size_t unfound[2];        /* by the content of their manifests */

    needle__ice_manifest_writer *open; /* one for each partition spec and content */
    size_t open_count, open_capacity;
    needle__ice_list old, kept, list;
    needle__ice_tally added, removed;
} builder;

static needle_status push(needle__ice_list *list, const needle__ice_listed *listed, needle_error *err)
{
    if (!NEEDLE__GROW(list->items, list->capacity, list->count + 1))
        return needle__no_memory(err);
    list->items[list->count++] = *listed;
    return NEEDLE_OK;
}

static needle_status store_manifest(builder *b, needle__ice_manifest_writer *writer, needle_error *err)
{
    NEEDLE__TRY(needle__ice_manifest_finish(writer, err));
    NEEDLE__TRY(needle__ice_put_avro(b->parent, "manifest-", needle__buf_bytes(&writer->avro.file), &b->arena,
                                     b->written, &writer->listed.manifest.path, err));
    NEEDLE__TRY(push(&b->list, &writer->listed, err));
    needle__avro_writer_release(&writer->avro);
    *writer = b->open[--b->open_count];
    return NEEDLE_OK;
}

static needle_status write_entry(builder *b, needle__ice_status status, const needle__ice_file *file,
                                 needle_error *err)
{
    needle__ice_listed wanted = {
        .manifest = {.content = file->entry.content != NEEDLE__ICE_DATA, .sequence = b->sequence},
        .snapshot_id = b->snapshot_id};
    needle__avro_long(&(needle__bytes){file->entry.partition.next, file->entry.partition.left},
                      &wanted.manifest.spec_id);
    size_t at = 0;
    while (at < b->open_count && (b->open[at].listed.manifest.content != wanted.manifest.content ||
                                  b->open[at].listed.manifest.spec_id != wanted.manifest.spec_id))
        at++;
    if (at == b->open_count) {
        if (!NEEDLE__GROW(b->open, b->open_capacity, at + 1))
            return needle__no_memory(err);
        NEEDLE__TRY(
            needle__ice_manifest_start(&b->open[b->open_count++], b->parent, &b->arena, &wanted, err));
    }
    needle__ice_manifest_writer *writer = &b->open[at];
    NEEDLE__TRY(needle__ice_manifest_add(writer, status, file, err));
    if (status != NEEDLE__ICE_EXISTING)
        needle__ice_tally_add(status == NEEDLE__ICE_ADDED ? &b->added : &b->removed, &file->entry);
    bool full =
        writer->listed.files[NEEDLE__ICE_ADDED] + writer->listed.files[NEEDLE__ICE_EXISTING] == MOST_ENTRIES;
    return full ? store_manifest(b, writer, err) : NEEDLE_OK;
}

static needle_status note_removals(builder *b, needle_error *err)
{
    bool fits = true;
    for (size_t i = 0; fits && i < b->change->removed_count; i++) {
        const needle__ice_entry *file = &b->change->removed[i];
        size_t known = b->doomed.count;
        if (file->content == NEEDLE__ICE_VECTOR) /* its path is that of many vectors */
            fits = needle__hash_map_add(&b->targets, needle__hash_key(file->target), 0);
        else
            fits = needle__hash_map_add(&b->doomed, needle__hash_key(file->path), false);
        if (file->content == NEEDLE__ICE_DATA)
            fits = fits && needle__hash_map_add(&b->targets, needle__hash_key(file->path), 0);
        b->unfound[file->content != NEEDLE__ICE_DATA] += b->doomed.count - known;
    }
    for (size_t i = 0; fits && i < b->change->added_count; i++) {
        const char *target = b->change->added[i].entry.target;
        if (target && target[0])
            fits = needle__hash_map_add(&b->targets, needle__hash_key(target), 0);
    }
    return fits ? NEEDLE_OK : needle__no_memory(err);
}

static bool is_removed(const builder *b, const needle__ice_entry *file)
{
    return needle__hash_map_find(&b->doomed, needle__hash_key(file->path)) ||
           (file->target[0] && needle__hash_map_find(&b->targets, needle__hash_key(file->target)));
}

static needle_status carry_entry(void *context, const needle__ice_file *file, needle_error *err)
{
    builder *b = context;
    needle__hash_pair *doomed = needle__hash_map_find(&b->doomed, needle__hash_key(file->entry.path));
    if (doomed && !doomed->value) {
        doomed->value = true;
        b->unfound[file->entry.content != NEEDLE__ICE_DATA]--;
    }
    return write_entry(b, is_removed(b, &file->entry) ? NEEDLE__ICE_DELETED : NEEDLE__ICE_EXISTING, file,
                       err);
}

/* TIERS for a manifest that is too large to merge. */
static size_t tier_of(const needle__ice_listed *listed)
{
    size_t tier = 0;
    for (int64_t files = listed->manifest.live_files; files >= FAN_IN && tier < TIERS; files /= FAN_IN)
        tier++;
    return tier;
}

static needle_status carry_manifest(builder *b, const needle__ice_listed *listed, bool rewrite,
                                    needle_error *err)
{
    bool holds_deletes = listed->manifest.content != 0;
    bool suspect = b->unfound[holds_deletes] > 0 || (holds_deletes && b->targets.count > 0);
    if (!rewrite && !suspect)
        return push(&b->kept, listed, err);
    needle__ice_loaded_manifest loaded;
    needle_status st = needle__ice_manifest_load(&b->parent->table, listed, &loaded, err);
    needle__bytes packed = needle__buf_bytes(&loaded.packed);
    for (needle__ice_entry file; st == NEEDLE_OK && !rewrite && needle__ice_entry_unpack(&packed, 0, &file);)
        rewrite = is_removed(b, &file);
    if (st == NEEDLE_OK)
        st = rewrite ? needle__ice_manifest_visit(&loaded, listed, carry_entry, b, err)
                     : push(&b->kept, listed, err);
    needle__ice_manifest_release(&loaded);
    return st;
}

static needle_status carry_manifests(builder *b, needle_error *err)
{
    const char *path = needle__doc_text(b->parent->table.metadata.snapshot, "manifest-list");
    if (path)
        NEEDLE__TRY(needle__ice_list_load(&b->parent->table, path, &b->arena, &b->old, err));
    size_t peers[2][TIERS + 1] = {0};
    for (size_t i = 0; b->change->merge_manifests && i < b->old.count; i++)
        peers[b->old.items[i].manifest.content != 0][tier_of(&b->old.items[i])]++;
    for (size_t i = 0; i < b->old.count; i++) {
        const needle__ice_listed *listed = &b->old.items[i];
        size_t tier = tier_of(listed);
        bool crowded = tier < TIERS && peers[listed->manifest.content != 0][tier] >= FAN_IN;
        bool purged = b->change->purge_deleted && listed->files[NEEDLE__ICE_DELETED] != 0;
        if (listed->manifest.live_files != 0)
            NEEDLE__TRY(
                carry_manifest(b, listed, crowded || purged || !needle__ice_listed_is_counted(listed), err));
    }
    if (b->unfound[0] > 0 || b->unfound[1] > 0)
        return needle__fail(err, NEEDLE_ECONFLICT,
                            "another commit has removed a file that this one replaces");
    return NEEDLE_OK;
}

static needle_status write_manifests(builder *b, needle_error *err)
{
    NEEDLE__TRY(note_removals(b, err));
    for (size_t i = 0; i < b->change->added_count; i++)
        NEEDLE__TRY(write_entry(b, NEEDLE__ICE_ADDED, &b->change->added[i], err));
    NEEDLE__TRY(carry_manifests(b, err));
    while (b->open_count > 0)
        NEEDLE__TRY(store_manifest(b, &b->open[0], err));
    for (size_t i = 0; i < b->kept.count; i++)
        NEEDLE__TRY(push(&b->list, &b->kept.items[i], err));
    return NEEDLE_OK;
}

static int64_t parent_number(const builder *b, const char *name)
{
    return json_integer_value(json_object_get(b->parent->catalog.metadata, name));
}

static bool set_number(json_t *object, const char *name, int64_t value)
{
    return json_object_set_new(object, name, json_integer(value)) == 0;
}

/* The specification's "First Row ID Assignment". */
static needle_status assign_row_ids(builder *b, json_t *snapshot, needle_error *err)
{
    int64_t first = parent_number(b, "next-row-id"), next = first;
    for (size_t i = 0; i < b->list.count; i++) {
        needle__ice_listed *listed = &b->list.items[i];
        if (listed->manifest.content != 0 || listed->first_row_id >= 0)
            continue;
        listed->first_row_id = next;
        if (__builtin_add_overflow(next, listed->rows[NEEDLE__ICE_ADDED], &next) ||
            __builtin_add_overflow(next, listed->rows[NEEDLE__ICE_EXISTING], &next))
            return needle__fail(err, NEEDLE_ELIMIT, "the table has run out of row ids");
    }
    return set_number(snapshot, "first-row-id", first) && set_number(snapshot, "added-rows", next - first)
               ? NEEDLE_OK
               : needle__no_memory(err);
}

static needle_status describe(builder *b, json_t **out, needle_error *err)
{
    const needle__ice_metadata *table = &b->parent->table.metadata;
    /* Readers refuse a log that runs backwards, which another writer's clock could cause. */
    int64_t now = needle__wall_ms();
    now = NEEDLE__MAX(now, parent_number(b, "last-updated-ms") + 1);
    *out = json_pack("{sI sI sI si s{ss ss ss}}", "snapshot-id", (json_int_t)b->snapshot_id,
                     "sequence-number", (json_int_t)b->sequence, "timestamp-ms", (json_int_t)now, "schema-id",
                     table->schema_id, "summary", "operation", b->change->operation, "engine-name", "needle",
                     "engine-version", NEEDLE_VERSION_TEXT);
    json_t *summary = json_object_get(*out, "summary");
    bool fits = *out && needle__ice_summarize(summary, table->snapshot, &b->added, &b->removed) &&
                (!table->snapshot || set_number(*out, "parent-snapshot-id", table->snapshot_id));
    for (size_t i = 0; fits && i < b->change->summary_count; i++) {
        const char *const *pair = b->change->summary + 2 * i;
        fits = json_object_set_new(summary, pair[0], json_string(pair[1])) == 0;
    }
    if (!fits)
        return needle__no_memory(err);
    return b->parent->format_version >= 3 ? assign_row_ids(b, *out, err) : NEEDLE_OK;
}

static needle_status write_list(builder *b, json_t *snapshot, needle_error *err)
{
    needle__buf file = {0};
    char prefix[32];
    const char *path;
    snprintf(prefix, sizeof prefix, "snap-%lld-", (long long)b->snapshot_id);
    needle_status st = needle__ice_list_encode(&b->list, b->parent->format_version, snapshot, &file, err);
    if (st == NEEDLE_OK)
        st = needle__ice_put_avro(b->parent, prefix, needle__buf_bytes(&file), &b->arena, b->written, &path,
                                  err);
    if (st == NEEDLE_OK && json_object_set_new(snapshot, "manifest-list", json_string(path)) != 0)
        st = needle__no_memory(err);
    needle__buf_release(&file);
    return st;
}

needle_status needle__ice_snapshot_write(const needle__ice_version *parent, const needle__ice_change *change,
                                         int64_t snapshot_id, needle__buf *written, json_t **out,
                                         needle_error *err)
{
    builder b = {.parent = parent, .change = change, .snapshot_id = snapshot_id, .written = written};
    b.sequence = parent_number(&b, "last-sequence-number") + 1;
    *out = NULL;
    needle_status st = write_manifests(&b, err);
    if (st == NEEDLE_OK)
        st = describe(&b, out, err);
    if (st == NEEDLE_OK)
        st = write_list(&b, *out, err);
    if (st != NEEDLE_OK) {
        json_decref(*out);
        *out = NULL;
    }
    for (size_t i = 0; i < b.open_count; i++)
        needle__avro_writer_release(&b.open[i].avro);
    free(b.open);
    free(b.old.items);
    free(b.kept.items);
    free(b.list.items);
    needle__hash_map_release(&b.doomed);
    needle__hash_map_release(&b.targets);
    needle__arena_release(&b.arena);
    return st;
}
