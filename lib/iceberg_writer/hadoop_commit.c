/* Commits to a Hadoop table, by creating its next metadata file on the condition that none has that name. */
#include <strings.h>

#include "base/memory.h"
#include "base/system.h"
#include "iceberg_writer/avro_writer.h"
#include "iceberg_writer/catalogs.h"

enum { DEFAULT_LOG_LENGTH = 100 };

/* Gives `document`, a shallow copy, a member that is its own to change. NULL when out of memory. */
static json_t *own_member(json_t *document, const char *name, json_t *(*make)(void))
{
    json_t *shared = json_object_get(document, name);
    json_t *own = shared && !json_is_null(shared) ? json_copy(shared) : make();
    /* A copy that ran out of memory is only shorter. */
    bool whole =
        json_array_size(own) == json_array_size(shared) && json_object_size(own) == json_object_size(shared);
    return json_object_set_new(document, name, own) == 0 && whole ? own : NULL;
}

static bool add_snapshot(json_t *document, const needle__ice_version *parent, const char *branch,
                         json_t *snapshot)
{
    json_t *id = json_object_get(snapshot, "snapshot-id"), *time = json_object_get(snapshot, "timestamp-ms");
    int64_t first_row = 0, rows = 0;
    if (needle__doc_int64(snapshot, "first-row-id", &first_row) &&
        needle__doc_int64(snapshot, "added-rows", &rows) &&
        json_object_set_new(document, "next-row-id", json_integer(first_row + rows)) != 0)
        return false;
    if (json_array_append(own_member(document, "snapshots", json_array), snapshot) != 0 ||
        json_object_set_new(own_member(document, "refs", json_object), branch,
                            needle__ice_moved_ref(parent, branch, snapshot)) != 0 ||
        json_object_set(document, "last-sequence-number", json_object_get(snapshot, "sequence-number")) !=
            0 ||
        json_object_set(document, "last-updated-ms", time) != 0)
        return false;
    return strcmp(branch, "main") != 0 ||
           (json_object_set(document, "current-snapshot-id", id) == 0 &&
            json_array_append_new(own_member(document, "snapshot-log", json_array),
                                  json_pack("{sO sO}", "timestamp-ms", time, "snapshot-id", id)) == 0);
}

/* A table that is being created has its folder as its label, and no file to log. */
static bool log_parent(json_t *document, const needle__ice_version *parent)
{
    const char *name = strrchr(parent->catalog.label, '/');
    if (!name || !strstr(name, ".metadata.json"))
        return true;
    int64_t longest = DEFAULT_LOG_LENGTH;
    needle__ice_number(needle__ice_property(parent, "write.metadata.previous-versions-max"), &longest);
    json_t *log = own_member(document, "metadata-log", json_array);
    while (json_array_size(log) >= (size_t)NEEDLE__MAX(longest, 1))
        json_array_remove(log, 0);
    return json_array_append_new(log, json_pack("{sO ss++}", "timestamp-ms",
                                                json_object_get(parent->catalog.metadata, "last-updated-ms"),
                                                "metadata-file", parent->location, "/metadata", name)) == 0;
}

static needle_status encode(const needle__ice_version *parent, const char *branch, json_t *snapshot,
                            bool gzip, needle__buf *out, needle_error *err)
{
    json_t *document = json_copy(parent->catalog.metadata);
    int64_t now = needle__wall_ms(),
            before = json_integer_value(json_object_get(document, "last-updated-ms"));
    bool fits =
        json_object_size(document) == json_object_size(parent->catalog.metadata) &&
        json_object_set_new(document, "last-updated-ms", json_integer(NEEDLE__MAX(now, before + 1))) == 0 &&
        log_parent(document, parent) && (!snapshot || add_snapshot(document, parent, branch, snapshot));
    char *text = fits ? json_dumps(document, JSON_COMPACT) : NULL;
    if (text && gzip)
        fits = needle__deflate((needle__bytes){(const uint8_t *)text, strlen(text)}, true, out);
    else
        fits = text && needle__buf_text(out, text);
    free(text);
    json_decref(document);
    return fits ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__ice_hadoop_hint(const needle__ice_table *table, const char *metadata_uri,
                                      needle_error *err)
{
    const char *name = strrchr(metadata_uri, '/') + 1;
    needle__bytes number = {(const uint8_t *)name + 1, strcspn(name + 1, ".")};
    int folder_size = (int)(name - metadata_uri);
    char *hint = needle__format("%.*sversion-hint.text", folder_size, metadata_uri);
    char *checksum = needle__format("%.*s.version-hint.text.crc", folder_size, metadata_uri);
    needle_status st = hint && checksum ? NEEDLE_OK : needle__no_memory(err);
    if (st == NEEDLE_OK && needle__uri_is_local(hint)) /* Hadoop would check the new hint against it */
        st = needle__store_remove(table->store, checksum, table->control, err);
    if (st == NEEDLE_OK)
        st = needle__store_put(table->store, hint, number, NEEDLE__PUT_ALWAYS, NULL, table->control, err);
    free(checksum);
    free(hint);
    return st;
}

needle_status needle__ice_hadoop_commit(const needle__ice_version *parent, const char *branch,
                                        json_t *snapshot, bool *unsure, needle_error *err)
{
    /* Other writers choose the name by this property, and only the same name conflicts with theirs. */
    const char *codec = needle__ice_property(parent, "write.metadata.compression-codec");
    bool gzip = codec && strcasecmp(codec, "gzip") == 0;
    const char *next = parent->catalog.bookmark.successor;
    char *uri = needle__format("%.*s%s.metadata.json", (int)(strchr(strrchr(next, '/'), '.') - next), next,
                               gzip ? ".gz" : "");
    needle__buf file = {0};
    needle_status st = uri ? encode(parent, branch, snapshot, gzip, &file, err) : needle__no_memory(err);
    if (st == NEEDLE_OK) {
        st = needle__store_put(parent->table.store, uri, needle__buf_bytes(&file), NEEDLE__PUT_IF_ABSENT,
                               NULL, parent->table.control, err);
        *unsure = st != NEEDLE_OK && st != NEEDLE_ECONFLICT;
    }
    needle_error problem;
    if (st == NEEDLE_OK && needle__ice_hadoop_hint(&parent->table, uri, &problem) != NEEDLE_OK)
        needle__control_log(parent->table.control, NEEDLE_LOG_WARNING,
                            "the commit has landed, but its version hint was not written: %s",
                            problem.message);
    needle__buf_release(&file);
    free(uri);
    return st;
}
