#include "iceberg_writer/version.h"

#include <stdio.h>

#include "base/memory.h"
#include "base/system.h"
#include "iceberg_writer/partition_type.h"
#include "store/uri.h"

const char *needle__ice_property(const needle__ice_version *version, const char *name)
{
    return needle__doc_text(json_object_get(version->catalog.metadata, "properties"), name);
}

json_t *needle__ice_find_item(const json_t *document, const char *array, const char *id_member, int64_t id)
{
    const json_t *items = json_object_get(document, array);
    for (size_t i = json_array_size(items); i-- > 0;) {
        int64_t found;
        if (needle__doc_int64(json_array_get(items, i), id_member, &found) && found == id)
            return json_array_get(items, i);
    }
    return NULL;
}

static needle_status require_count(const json_t *document, const char *name, needle_error *err)
{
    int64_t value;
    if (needle__doc_int64(document, name, &value) && value >= 0 && value < INT64_MAX / 2)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_ECORRUPT, "\"%s\" is missing or malformed", name);
}

static needle_status check_features(needle__ice_version *version, needle_error *err)
{
    const json_t *document = version->catalog.metadata;
    const needle__ice_metadata *table = &version->table.metadata;
    if (version->format_version < 2)
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "tables of format version 1 cannot be written; set the table's property "
                            "format-version to 2");
    if (json_array_size(json_object_get(document, "encryption-keys")) > 0)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "encrypted tables cannot be written");
    if (table->snapshot && !needle__doc_text(table->snapshot, "manifest-list"))
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "the snapshot has no manifest list; run rewrite_manifests on the table");
    if (!version->location || !version->location[0])
        return needle__fail(err, NEEDLE_ECORRUPT, "\"location\" is missing or malformed");
    if (!needle__ice_find_item(document, "schemas", "schema-id", table->schema_id))
        return needle__fail(err, NEEDLE_ECORRUPT, "\"schemas\" is missing or malformed");
    NEEDLE__TRY(require_count(document, "last-sequence-number", err));
    NEEDLE__TRY(require_count(document, "last-updated-ms", err));
    if (version->format_version >= 3)
        NEEDLE__TRY(require_count(document, "next-row-id", err));
    for (size_t i = 0; i < table->spec_count; i++) {
        needle__ice_partition_type type;
        const json_t *spec =
            needle__ice_find_item(document, "partition-specs", "spec-id", table->specs[i].id);
        NEEDLE__TRY(needle__ice_partition_type_init(&type, &version->arena, table, spec, err));
    }
    return NEEDLE_OK;
}

/* New files go below the table's location, which for a copy of a table is still the original's folder. */
static needle_status check_folder(needle__ice_version *version, needle_error *err)
{
    const char *next = version->catalog.bookmark.successor, *folder;
    if (!next)
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "a metadata file cannot be committed to; give the table's folder or its catalog");
    NEEDLE__TRY(needle__table_path_kept(&version->arena, version->location, &folder, err));
    if (needle__uri_below(next, folder, strlen(folder)))
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "the table's metadata places it in %s, so this is a copy, a link or a moved table; "
                        "give that folder, or rewrite the paths with rewrite_table_path",
                        needle__uri_show(folder).text);
}

needle_status needle__ice_version_parse(needle__ice_version *version, const needle_iceberg_table *options,
                                        needle_error *err)
{
    const json_t *document = version->catalog.metadata;
    needle_status st =
        needle__ice_metadata_parse(&version->arena, document, options, &version->table.metadata, err);
    version->format_version = (int)json_integer_value(json_object_get(document, "format-version"));
    version->location = needle__doc_text(document, "location");
    if (st == NEEDLE_OK)
        st = check_features(version, err);
    if (st == NEEDLE_OK && !version->catalog.lease)
        st = check_folder(version, err);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "%s", version->catalog.label);
}

needle_status needle__ice_version_load(needle__ice_version *out, const needle_iceberg_table *options,
                                       needle_store *store, const needle__control *control, needle_error *err)
{
    *out = (needle__ice_version){.table.control = control};
    NEEDLE__TRY(needle__ice_catalog_load(options, store, control, &out->catalog, err));
    out->table.store = out->catalog.lease ? needle_iceberg_lease_store(out->catalog.lease) : store;
    return needle__ice_version_parse(out, options, err);
}

void needle__ice_version_release(needle__ice_version *version)
{
    needle__ice_catalog_release(&version->catalog);
    needle__arena_release(&version->arena);
    *version = (needle__ice_version){0};
}

needle_status needle__random_uuid(char out[NEEDLE__UUID_TEXT_SIZE], needle_error *err)
{
    uint16_t words[8];
    NEEDLE__TRY(needle__random(words, sizeof words, err));
    snprintf(out, NEEDLE__UUID_TEXT_SIZE, "%04x%04x-%04x-4%03x-%04x-%04x%04x%04x", words[0], words[1],
             words[2], words[3] & 0xfffU, (words[4] & 0x3fffU) | 0x8000U, words[5], words[6], words[7]);
    return NEEDLE_OK;
}

/* `folder` is the one that a property names, or NULL for `subfolder` of the table's location. */
static needle_status make_path(const needle__ice_version *version, const char *folder, const char *subfolder,
                               const char *prefix, const char *suffix, char **out, needle_error *err)
{
    char uuid[NEEDLE__UUID_TEXT_SIZE];
    NEEDLE__TRY(needle__random_uuid(uuid, err));
    const char *start = folder ? folder : version->location;
    size_t size = strlen(start);
    while (size > 0 && start[size - 1] == '/')
        size--;
    *out = needle__format("%.*s%s/%s%s%s", (int)size, start, folder ? "" : subfolder, prefix, uuid, suffix);
    return *out ? NEEDLE_OK : needle__no_memory(err);
}

needle_status needle__ice_new_path(const needle__ice_version *version, const char *suffix, char **out,
                                   needle_error *err)
{
    static const char *const properties[] = {"write.data.path", "write.object-storage.path",
                                             "write.folder-storage.path"};
    const char *folder = NULL;
    for (size_t i = 0; !folder && i < NEEDLE__COUNT(properties); i++)
        folder = needle__ice_property(version, properties[i]);
    return make_path(version, folder, "/data", "", suffix, out, err);
}

needle_status needle__ice_put(const needle__ice_table *table, const char *path, needle__bytes data,
                              needle_error *err)
{
    char *uri;
    NEEDLE__TRY(needle__table_path(path, &uri, err));
    needle_status st =
        needle__store_put(table->store, uri, data, NEEDLE__PUT_ALWAYS, NULL, table->control, err);
    free(uri);
    return st;
}

needle_status needle__ice_remove(const needle__ice_table *table, const char *path, needle_error *err)
{
    char *uri;
    NEEDLE__TRY(needle__table_path(path, &uri, err));
    needle_status st = needle__store_remove(table->store, uri, table->control, err);
    free(uri);
    return st;
}

needle_status needle__ice_put_avro(const needle__ice_version *version, const char *prefix, needle__bytes data,
                                   needle__arena *arena, needle__buf *written, const char **path,
                                   needle_error *err)
{
    char *made;
    const char *folder = needle__ice_property(version, "write.metadata.path");
    NEEDLE__TRY(make_path(version, folder, "/metadata", prefix, ".avro", &made, err));
    *path = needle__arena_text(arena, made);
    free(made);
    if (!*path || !needle__buf_terminated(written, *path))
        return needle__no_memory(err);
    return needle__ice_put(&version->table, *path, data, err);
}
