#include "source/iceberg/metadata.h"

#include <errno.h>
#include <inttypes.h>

#include "base/memory.h"

enum { NEWEST_VERSION = 3, FIRST_PARTITION_ID = 1000, NO_SNAPSHOT = -1 };

static needle_status lacks(const char *member, needle_error *err)
{
    return needle__fail(err, NEEDLE_ECORRUPT, "\"%s\" is missing or malformed", member);
}

bool needle__ice_number(const char *text, int64_t *out)
{
    if (!text)
        return false;
    const char *digits = text + (text[0] == '-');
    if (!digits[0] || digits[strspn(digits, "0123456789")])
        return false;
    errno = 0;
    *out = strtoll(text, NULL, 10);
    return errno == 0;
}

static needle_status parse_identity(needle__arena *arena, const json_t *document, needle__ice_metadata *table,
                                    needle_error *err)
{
    int64_t version;
    if (!needle__doc_int64(document, "format-version", &version) || version < 1)
        return lacks("format-version", err);
    if (version > NEWEST_VERSION)
        return needle__fail(err, NEEDLE_EVERSION,
                            "the table has format-version %" PRId64
                            ", and this release reads 1 to %d; upgrade Needle",
                            version, NEWEST_VERSION);
    const char *uuid = needle__doc_text(document, "table-uuid");
    if (!uuid && version == 1) { /* where it is optional */
        table->uuid = needle__doc_text(document, "location");
        return table->uuid ? NEEDLE_OK : lacks("location", err);
    }
    if (!uuid || !uuid[0])
        return lacks("table-uuid", err);
    char *lower = needle__arena_text(arena, uuid);
    if (!lower)
        return needle__no_memory(err);
    for (char *c = lower; *c; c++)
        *c = *c >= 'A' && *c <= 'Z' ? (char)(*c - 'A' + 'a') : *c;
    table->uuid = lower;
    return NEEDLE_OK;
}

static needle_status parse_schemas(needle__arena *arena, const json_t *document, needle__ice_metadata *table,
                                   needle_error *err)
{
    const json_t *all = needle__doc_member(document, "schemas");
    const json_t *current = all ? NULL : needle__doc_member(document, "schema");
    needle__doc_int32(current, "schema-id", &table->schema_id);
    if (all && !needle__doc_int32(document, "current-schema-id", &table->schema_id))
        return lacks("current-schema-id", err);
    for (size_t i = 0; i < json_array_size(all); i++) {
        int32_t id = 0;
        needle__doc_int32(json_array_get(all, i), "schema-id", &id);
        if (id == table->schema_id)
            current = json_array_get(all, i);
    }
    if (!current)
        return needle__fail(err, NEEDLE_ECORRUPT, "the current schema is missing");

    table->schemas = needle__arena_alloc(arena, json_array_size(all) + 1, sizeof *table->schemas);
    if (!table->schemas)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__ice_schema_parse(arena, current, false, &table->schemas[table->schema_count++], err));
    for (size_t i = json_array_size(all); i-- > 0;) {
        const json_t *old = json_array_get(all, i);
        if (old != current)
            NEEDLE__TRY(
                needle__ice_schema_parse(arena, old, true, &table->schemas[table->schema_count++], err));
    }
    return NEEDLE_OK;
}

const needle__field *needle__ice_metadata_field(const needle__ice_metadata *table, int32_t id,
                                                needle__path *path)
{
    for (size_t i = 0; i < table->schema_count; i++) {
        if (needle__ice_schema_find(&table->schemas[i], id, path))
            return &table->schemas[i];
    }
    return NULL;
}

static bool was_date(const needle__ice_metadata *table, const needle__field *field)
{
    needle__path path;
    for (size_t i = 1; field->type == NEEDLE__TIMESTAMP && i < table->schema_count; i++) {
        if (needle__ice_schema_find(&table->schemas[i], field->id, &path) && path.field->type == NEEDLE__DATE)
            return true;
    }
    return false;
}

/* An unknown transform is no obstacle: its values are only compared. */
static needle_status parse_partition_field(const needle__ice_metadata *table, const json_t *json,
                                           needle__ice_partition_field *out, needle_error *err)
{
    const char *transform = needle__doc_text(json, "transform");
    if (!transform)
        return lacks("transform", err);
    needle__doc_int32(json, "field-id", &out->id);
    out->is_void = strcmp(transform, "void") == 0;
    bool identity = strcmp(transform, "identity") == 0;
    if (!identity && strncmp(transform, "truncate[", strlen("truncate[")) != 0)
        return NEEDLE_OK;

    const json_t *first = json_array_get(json_object_get(json, "source-ids"), 0);
    if (json_is_integer(first))
        out->source_id = (int32_t)json_integer_value(first);
    else if (!needle__doc_int32(json, "source-id", &out->source_id))
        return lacks("source-id", err);
    needle__path path;
    if (needle__ice_metadata_field(table, out->source_id, &path)) {
        out->decimal = path.field->type == NEEDLE__DECIMAL;
        out->source = identity && path.field->type != NEEDLE__NULL ? path.field : NULL;
        out->was_date = was_date(table, path.field);
    }
    return NEEDLE_OK;
}

static needle_status parse_spec(needle__arena *arena, const needle__ice_metadata *table, const json_t *fields,
                                needle__ice_spec *out, needle_error *err)
{
    if (!json_is_array(fields))
        return lacks("partition-specs", err);
    out->field_count = json_array_size(fields);
    out->fields = needle__arena_alloc(arena, out->field_count, sizeof *out->fields);
    if (!out->fields)
        return needle__no_memory(err);
    out->unpartitioned = true;
    for (size_t i = 0; i < out->field_count; i++) {
        out->fields[i].id = FIRST_PARTITION_ID + (int32_t)i; /* version 1 may leave it out */
        NEEDLE__TRY(parse_partition_field(table, json_array_get(fields, i), &out->fields[i], err));
        out->unpartitioned &= out->fields[i].is_void;
    }
    return NEEDLE_OK;
}

static needle_status parse_specs(needle__arena *arena, const json_t *document, needle__ice_metadata *table,
                                 needle_error *err)
{
    const json_t *all = needle__doc_member(document, "partition-specs");
    table->spec_count = all ? json_array_size(all) : 1;
    table->specs = needle__arena_alloc(arena, table->spec_count, sizeof *table->specs);
    if (!table->specs)
        return needle__no_memory(err);
    if (!all)
        return parse_spec(arena, table, json_object_get(document, "partition-spec"), table->specs, err);
    for (size_t i = 0; i < table->spec_count; i++) {
        const json_t *spec = json_array_get(all, i);
        if (!needle__doc_int32(spec, "spec-id", &table->specs[i].id))
            return lacks("spec-id", err);
        NEEDLE__TRY(parse_spec(arena, table, json_object_get(spec, "fields"), &table->specs[i], err));
    }
    return NEEDLE_OK;
}

const needle__ice_spec *needle__ice_metadata_spec(const needle__ice_metadata *table, int64_t id)
{
    for (size_t i = 0; i < table->spec_count; i++) {
        if (table->specs[i].id == id)
            return &table->specs[i];
    }
    return NULL;
}

static needle_status parse_properties(needle__arena *arena, const json_t *properties,
                                      needle__ice_metadata *table, needle_error *err)
{
    static const char property[] = "schema.name-mapping.default";
    if (needle__doc_member(properties, "encryption.key-id"))
        return needle__ice_encrypted(err);
    const char *text = needle__doc_text(properties, property);
    if (!text)
        return NEEDLE_OK;
    needle__field *mapping = needle__arena_alloc(arena, 1, sizeof *mapping);
    if (!mapping)
        return needle__no_memory(err);
    table->name_mapping = mapping;
    needle_status st = needle__ice_mapping_parse(arena, text, mapping, err);
    return st == NEEDLE_OK ? st : needle__error_prefix(err, st, "%s", property);
}

static needle_status resolve_ref(const json_t *document, const char *kind, const char *name, int64_t *id,
                                 needle_error *err)
{
    const json_t *ref = needle__doc_member(json_object_get(document, "refs"), name);
    const char *actual = needle__doc_text(ref, "type");
    if (!ref)
        return needle__fail(err, NEEDLE_ENOTFOUND, "the table has no %s \"%s\"", kind, name);
    if (!actual || !needle__doc_int64(ref, "snapshot-id", id))
        return lacks("refs", err);
    if (strcmp(actual, kind) != 0)
        return needle__fail(err, NEEDLE_EINVAL, "\"%s\" is a %s, not a %s", name, actual, kind);
    return NEEDLE_OK;
}

/* Sets *none for a table without a current snapshot, which writers spell as absent, null or -1. */
static needle_status resolve_snapshot(const json_t *document, const needle_iceberg_table *wanted, int64_t *id,
                                      bool *none, needle_error *err)
{
    *none = false;
    if (wanted->snapshot_id) {
        if (!needle__ice_number(wanted->snapshot_id, id))
            return needle__fail(err, NEEDLE_EINVAL, "the snapshot id \"%s\" is not a 64-bit number",
                                wanted->snapshot_id);
        return NEEDLE_OK;
    }
    if (wanted->tag)
        return resolve_ref(document, "tag", wanted->tag, id, err);
    if (wanted->branch && strcmp(wanted->branch, "main") != 0)
        return resolve_ref(document, "branch", wanted->branch, id, err);

    *id = NO_SNAPSHOT;
    if (needle__doc_member(document, "current-snapshot-id") &&
        !needle__doc_int64(document, "current-snapshot-id", id))
        return lacks("current-snapshot-id", err);
    int64_t main_id = *id;
    needle__doc_int64(json_object_get(json_object_get(document, "refs"), "main"), "snapshot-id", &main_id);
    if (main_id != *id)
        return needle__fail(err, NEEDLE_ECORRUPT, "the branch main and \"current-snapshot-id\" disagree");
    *none = *id == NO_SNAPSHOT;
    return NEEDLE_OK;
}

static needle_status parse_snapshot(const json_t *document, const needle_iceberg_table *wanted,
                                    needle__ice_metadata *table, needle_error *err)
{
    bool none;
    NEEDLE__TRY(resolve_snapshot(document, wanted, &table->snapshot_id, &none, err));
    if (none)
        return NEEDLE_OK;
    const json_t *all = json_object_get(document, "snapshots");
    for (size_t i = 0; i < json_array_size(all); i++) {
        int64_t id;
        if (needle__doc_int64(json_array_get(all, i), "snapshot-id", &id) && id == table->snapshot_id)
            table->snapshot = json_array_get(all, i);
    }
    if (!table->snapshot) {
        needle_status st = wanted->snapshot_id ? NEEDLE_ENOTFOUND : NEEDLE_ECORRUPT;
        return needle__fail(err, st, "the table has no snapshot %" PRId64 "; it may have expired",
                            table->snapshot_id);
    }
    if (needle__doc_member(table->snapshot, "key-id"))
        return needle__ice_encrypted(err);
    if (!needle__doc_int64(table->snapshot, "timestamp-ms", &table->snapshot_ms))
        return lacks("timestamp-ms", err);
    if (!needle__doc_text(table->snapshot, "manifest-list") &&
        !json_is_array(json_object_get(table->snapshot, "manifests")))
        return lacks("manifest-list", err);
    return NEEDLE_OK;
}

needle_status needle__ice_metadata_parse(needle__arena *arena, const json_t *document,
                                         const needle_iceberg_table *wanted, needle__ice_metadata *out,
                                         needle_error *err)
{
    *out = (needle__ice_metadata){0};
    if (needle__doc_member(document, "view-uuid"))
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "it is a view; index the table behind it");
    NEEDLE__TRY(parse_identity(arena, document, out, err));
    NEEDLE__TRY(parse_properties(arena, json_object_get(document, "properties"), out, err));
    NEEDLE__TRY(parse_schemas(arena, document, out, err));
    NEEDLE__TRY(parse_specs(arena, document, out, err));
    return parse_snapshot(document, wanted, out, err);
}
