#include "lake/publish/folder.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/memory.h"
#include "catalog/fence.h"
#include "iceberg_writer/catalogs.h"
#include "store/uri.h"

static const char *keep(needle__arena *arena, char *text)
{
    const char *kept = text ? needle__arena_text(arena, text) : NULL;
    free(text);
    return kept;
}

needle_status needle__published_locate(needle__published_folder *out, needle_lake *lake, needle__records r,
                                       int64_t table_id, needle_error *err)
{
    *out = (needle__published_folder){.lake = lake, .records = r, .table.table_id = table_id};
    out->uri =
        keep(r.arena, needle__format("%s/iceberg/t%" PRId64, needle__catalog_store(r.catalog), table_id));
    return out->uri ? NEEDLE_OK : needle__no_memory(err);
}

const char *needle__published_metadata_uri(const needle__published_folder *folder, int64_t version)
{
    return keep(folder->records.arena,
                needle__format("%s/metadata/v%" PRId64 ".metadata.json", folder->uri, version));
}

int64_t needle__published_number(const json_t *snapshot, const char *name)
{
    int64_t number;
    return needle__ice_number(needle__doc_text(json_object_get(snapshot, "summary"), name), &number) ? number
                                                                                                     : 0;
}

int64_t needle__published_version_of(const char *path)
{
    const char *name = path ? strrchr(path, '/') : NULL;
    if (!name || name[1] != 'v')
        return 0;
    char *end;
    int64_t version = strtoll(name + 2, &end, 10);
    return strcmp(end, ".metadata.json") == 0 ? version : 0;
}

needle_status needle__published_broken(const needle__published_folder *folder, needle_status st,
                                       needle_error *err)
{
    const char *name = folder->table.name ? folder->table.name : "";
    return needle__error_prefix(err, st,
                                "the published table does not fit the lake; to start it afresh, run `needle "
                                "publish %s --stop`, and publish it again",
                                name);
}

static needle_status read_record(needle__published_folder *folder, needle_error *err)
{
    return needle__publication_find(folder->records, NULL, folder->table.table_id, &folder->table, err);
}

static needle_status has_version(const needle__published_folder *folder, int64_t version, bool *found,
                                 needle_error *err)
{
    needle__identity identity;
    const char *uri = needle__published_metadata_uri(folder, version);
    if (!uri)
        return needle__no_memory(err);
    needle_status st = needle__store_stat(folder->lake->store, uri, &identity, folder->records.control, err);
    *found = st == NEEDLE_OK;
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st;
}

/* Some engines trust the hint. Whoever writes it last has then made sure that no later version exists. */
static needle_status hint_at_newest(needle__published_folder *folder, int64_t version, needle_error *err)
{
    needle__ice_table table = {.store = folder->lake->store, .control = folder->records.control};
    for (bool behind = true; behind;) {
        version = NEEDLE__MAX(version, folder->table.version);
        const char *uri = needle__published_metadata_uri(folder, version);
        if (!uri)
            return needle__no_memory(err);
        NEEDLE__TRY(needle__ice_hadoop_hint(&table, uri, err));
        NEEDLE__TRY(has_version(folder, version + 1, &behind, err));
        NEEDLE__TRY(read_record(folder, err));
        version += behind;
        behind = behind || folder->table.version > version;
    }
    return NEEDLE_OK;
}

/* Old metadata files are deleted, so a publisher that was held up may create one of them a second time. The
 * record's version exposes that. */
static needle_status overtaken(needle__published_folder *folder, needle_error *err)
{
    bool exists;
    NEEDLE__TRY(has_version(folder, folder->table.version, &exists, err));
    if (!exists) {
        needle__error_set(err, NEEDLE_ENOTFOUND, "%s lacks version %" PRId64 " of its metadata",
                          needle__uri_show(folder->uri).text, folder->table.version);
        return needle__published_broken(folder, NEEDLE_ENOTFOUND, err);
    }
    NEEDLE__TRY(hint_at_newest(folder, 0, err));
    return needle__fail(err, NEEDLE_ECONFLICT, "another process is publishing the table");
}

needle_status needle__published_load(needle__published_folder *folder, needle_error *err)
{
    needle_iceberg_table options = {.struct_size = sizeof options, .location = folder->uri};
    needle_error problem;
    NEEDLE__TRY(needle__fence_confirm_owner(folder->records.catalog, folder->records.control, err));
    needle_status st = needle__ice_writer_open(&folder->writer, &options, folder->lake->store,
                                               folder->records.control, &problem);
    NEEDLE__TRY(read_record(folder, err));
    if (st == NEEDLE_ENOTFOUND) {
        needle__ice_writer_close(&folder->writer);
    } else if (st != NEEDLE_OK) {
        needle__error_set(err, st, "%s", problem.message);
        return st == NEEDLE_EUNSUPPORTED || st == NEEDLE_ECORRUPT ? needle__published_broken(folder, st, err)
                                                                  : st;
    } else {
        folder->version = needle__published_version_of(folder->writer.base.catalog.label);
    }
    if (!folder->table.published || folder->table.stopping || !folder->table.spec)
        return needle__fail(err, NEEDLE_ECONFLICT, "the table was dropped, or publishing was stopped");
    return folder->version < folder->table.version ? overtaken(folder, err) : NEEDLE_OK;
}

needle_status needle__published_announce(needle__published_folder *folder, int64_t version, uint64_t seq,
                                         needle_error *err)
{
    NEEDLE__TRY(hint_at_newest(folder, version, err));
    if (folder->table.version > version)
        return needle__fail(err, NEEDLE_ECONFLICT, "another process is publishing the table");
    if (folder->table.version == version && folder->table.seq >= seq)
        return NEEDLE_OK;
    needle__publication reached = {.table_id = folder->table.table_id, .seq = seq, .version = version};
    return needle__publication_advance(folder->records, &reached, err);
}

typedef struct {
    const char *folder;
    needle__buf *uris;
} lister;

static needle_status note_file(void *context, const char *name, const needle__identity *identity,
                               needle_error *err)
{
    const lister *l = context;
    (void)identity;
    needle__buf_printf(l->uris, "%s/", l->folder);
    needle__buf_terminated(l->uris, name);
    return needle__buf_status(l->uris, err);
}

needle_status needle__published_list(const needle__published_folder *folder, needle__buf *out,
                                     needle_error *err)
{
    return needle__store_list(folder->lake->store, folder->uri, note_file, &(lister){folder->uri, out},
                              folder->records.control, err);
}

needle_status needle__published_remove(const needle__published_folder *folder, const char *uri,
                                       needle_error *err)
{
    NEEDLE__TRY(needle__control_check(folder->records.control, err));
    NEEDLE__TRY(needle__fence_recheck_owner(folder->records.catalog, folder->records.control, err));
    return needle__store_remove(folder->lake->store, uri, folder->records.control, err);
}

/* The oldest versions go first, so that no reader ever takes one of them for the newest. */
static needle_status remove_all(const needle__published_folder *folder, needle__bytes uris, needle_error *err)
{
    const char *uri, *newest = NULL;
    for (needle__bytes rest = uris; needle__bytes_string(&rest, &uri);) {
        if (needle__published_version_of(uri) > needle__published_version_of(newest))
            newest = uri;
    }
    for (needle__bytes rest = uris; needle__bytes_string(&rest, &uri);) {
        if (uri != newest)
            NEEDLE__TRY(needle__published_remove(folder, uri, err));
    }
    return newest ? needle__published_remove(folder, newest, err) : NEEDLE_OK;
}

needle_status needle__publish_stop(needle_lake *lake, needle__records r, const needle__publication *table,
                                   needle__buf *json, needle_error *err)
{
    needle__published_folder folder;
    needle__buf uris = {0};
    NEEDLE__TRY(needle__published_locate(&folder, lake, r, table->table_id, err));
    if (!table->stopping)
        NEEDLE__TRY(needle__publication_mark_stopping(r, table->table_id, err));
    needle_status st = needle__published_list(&folder, &uris, err);
    if (st == NEEDLE_OK)
        st = remove_all(&folder, needle__buf_bytes(&uris), err);
    needle__buf_release(&uris);
    NEEDLE__TRY(st);
    if (json) {
        needle__json_open(json, NULL, '{');
        needle__json_text(json, "table", table->name);
        needle__uri_report(json, "location", folder.uri);
        needle__json_bool(json, "stopped", table->published);
        needle__json_close(json, '}');
    }
    return needle__publication_forget(r, table->table_id, err);
}
