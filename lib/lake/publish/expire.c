/* Expires a published table's old snapshots, and deletes the files that no other snapshot names.
 *
 * The folder is listed, then a new version of the metadata is committed, and only then are files deleted. A
 * publisher whose files were listed had started from an earlier version, so its commit can no longer land. */
#include "base/memory.h"
#include "lake/publish/folder.h"
#include "source/formats/hash_map.h"

typedef struct {
    needle__published_folder folder;
    needle__hash_map needed; /* the URIs of files that the remaining snapshots name */
} expiry;

static json_t *snapshots_of(const expiry *e)
{
    return json_object_get(e->folder.writer.base.catalog.metadata, "snapshots");
}

static int64_t number_of(const json_t *object, const char *name)
{
    return json_integer_value(json_object_get(object, name));
}

/* Snapshots are in the order of their commits. */
static size_t count_expired(const json_t *snapshots, int64_t before_ms)
{
    size_t count = 0;
    while (count + 1 < json_array_size(snapshots) &&
           number_of(json_array_get(snapshots, count + 1), "timestamp-ms") <= before_ms)
        count++;
    return count;
}

static needle_status need(expiry *e, const char *path, bool *is_new, needle_error *err)
{
    *is_new = !needle__hash_map_find(&e->needed, needle__hash_key(path));
    if (!*is_new)
        return NEEDLE_OK;
    const char *kept = needle__arena_text(e->folder.records.arena, path);
    return kept && needle__hash_map_add(&e->needed, needle__hash_key(kept), 0) ? NEEDLE_OK
                                                                               : needle__no_memory(err);
}

static needle_status need_manifest(expiry *e, const needle__ice_listed *listed, needle_error *err)
{
    bool is_new;
    NEEDLE__TRY(need(e, listed->manifest.path, &is_new, err));
    if (!is_new || listed->manifest.content == 0) /* data files lie outside the folder */
        return NEEDLE_OK;
    needle__ice_loaded_manifest loaded;
    needle_status st = needle__ice_manifest_load(&e->folder.writer.base.table, listed, &loaded, err);
    needle__bytes packed = needle__buf_bytes(&loaded.packed);
    for (needle__ice_entry file; st == NEEDLE_OK && needle__ice_entry_unpack(&packed, 0, &file);)
        st = need(e, file.path, &is_new, err);
    needle__ice_manifest_release(&loaded);
    return st;
}

static needle_status need_snapshot(expiry *e, const json_t *snapshot, needle_error *err)
{
    const char *path = needle__doc_text(snapshot, "manifest-list");
    bool is_new;
    if (!path)
        return needle__fail(err, NEEDLE_ECORRUPT, "a snapshot has no manifest list");
    NEEDLE__TRY(need(e, path, &is_new, err));
    needle__arena arena = {0};
    needle__ice_list list;
    needle_status st = needle__ice_list_load(&e->folder.writer.base.table, path, &arena, &list, err);
    for (size_t i = 0; st == NEEDLE_OK && i < list.count; i++)
        st = need_manifest(e, &list.items[i], err);
    free(list.items);
    needle__arena_release(&arena);
    return st;
}

/* Returns the first version of the metadata that stays, which is the one that added the oldest snapshot. */
static int64_t drop_history(const expiry *e, size_t expired)
{
    const json_t *document = e->folder.writer.base.catalog.metadata;
    json_t *snapshots = snapshots_of(e), *log = json_object_get(document, "snapshot-log");
    json_t *versions = json_object_get(document, "metadata-log");
    for (size_t i = 0; i < expired; i++)
        json_array_remove(snapshots, 0);
    while (json_array_size(log) > json_array_size(snapshots))
        json_array_remove(log, 0);
    int64_t first = needle__published_number(json_array_get(snapshots, 0), NEEDLE__SUMMARY_VERSION);
    while (json_array_size(versions) > 0 && needle__published_version_of(needle__doc_text(
                                                json_array_get(versions, 0), "metadata-file")) < first)
        json_array_remove(versions, 0);
    return first;
}

static needle_status remove_unneeded(const expiry *e, needle__bytes uris, int64_t first_version,
                                     needle_error *err)
{
    for (const char *uri; needle__bytes_string(&uris, &uri);) {
        int64_t version = needle__published_version_of(uri);
        bool stays = (version > 0 && version >= first_version) || strstr(strrchr(uri, '/'), "version-hint") ||
                     needle__hash_map_find(&e->needed, needle__hash_key(uri));
        if (!stays)
            NEEDLE__TRY(needle__published_remove(&e->folder, uri, err));
    }
    return NEEDLE_OK;
}

static needle_status expire(expiry *e, needle__bytes uris, int64_t before_ms, needle_error *err)
{
    needle__published_folder *folder = &e->folder;
    const json_t *snapshots = snapshots_of(e), *current = folder->writer.base.table.metadata.snapshot;
    uint64_t seq = (uint64_t)needle__published_number(current, NEEDLE__SUMMARY_SEQ);
    if (seq == 0 || current != json_array_get(snapshots, json_array_size(snapshots) - 1)) {
        needle__error_set(err, NEEDLE_EINVAL, "another program has changed its current snapshot");
        return needle__published_broken(folder, NEEDLE_EINVAL, err);
    }
    int64_t first_version = drop_history(e, count_expired(snapshots, before_ms));
    for (size_t i = 0; i < json_array_size(snapshots); i++)
        NEEDLE__TRY(need_snapshot(e, json_array_get(snapshots, i), err));
    NEEDLE__TRY(
        needle__ice_writer_amend(&folder->writer, json_incref(folder->writer.base.catalog.metadata), err));
    NEEDLE__TRY(needle__ice_commit_document(&folder->writer, err));
    NEEDLE__TRY(needle__published_announce(folder, folder->version + 1, seq, err));
    NEEDLE__TRY(remove_unneeded(e, uris, first_version, err));
    needle__publication released = {
        .table_id = folder->table.table_id,
        .held_seq = (uint64_t)needle__published_number(json_array_get(snapshots, 0), NEEDLE__SUMMARY_SEQ)};
    return needle__publication_advance(folder->records, &released, err);
}

/* An expiry that was cut short has left the record behind the oldest snapshot that is to stay. */
static bool is_due(const expiry *e, int64_t before_ms)
{
    const json_t *snapshots = snapshots_of(e);
    const json_t *oldest = json_array_get(snapshots, count_expired(snapshots, before_ms));
    return (uint64_t)needle__published_number(oldest, NEEDLE__SUMMARY_SEQ) > e->folder.table.held_seq;
}

/* A version that others commit between the loading and the listing makes the commit conflict. */
needle_status needle__publish_expire(needle_lake *lake, needle__records r, int64_t table_id,
                                     int64_t before_ms, needle_error *err)
{
    needle__arena arena = {0};
    needle__buf uris = {0};
    expiry e = {0};
    r.arena = &arena;
    needle_status st = needle__published_locate(&e.folder, lake, r, table_id, err);
    if (st == NEEDLE_OK)
        st = needle__published_load(&e.folder, err);
    if (st == NEEDLE_OK && is_due(&e, before_ms)) {
        st = needle__published_list(&e.folder, &uris, err);
        if (st == NEEDLE_OK)
            st = expire(&e, needle__buf_bytes(&uris), before_ms, err);
    }
    needle__hash_map_release(&e.needed);
    needle__ice_writer_close(&e.folder.writer);
    needle__buf_release(&uris);
    needle__arena_release(&arena);
    return st;
}
