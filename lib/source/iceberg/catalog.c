#include "source/iceberg/catalog.h"

#include "base/memory.h"
#include "base/options.h"

static bool is_catalog(const needle_iceberg_table *table, const char *name)
{
    return strcmp(table->catalog, name) == 0;
}

bool needle__ice_is_rest(const needle_iceberg_table *table)
{
    return table->catalog ? !is_catalog(table, "hadoop") : table->rest_uri != NULL;
}

const char *needle__ice_aws_service(const needle_iceberg_table *table)
{
    return is_catalog(table, "glue") || is_catalog(table, "s3tables") ? table->catalog : NULL;
}

static needle_status check_catalog(const needle_iceberg_table *table, needle_error *err)
{
    static const char *const names[] = {"hadoop", "rest", "glue", "s3tables", "nessie"};
    for (size_t i = 0; i < NEEDLE__COUNT(names); i++) {
        if (is_catalog(table, names[i]))
            return NEEDLE_OK;
    }
    return needle__fail(err, NEEDLE_EUNSUPPORTED,
                        "unsupported catalog \"%s\"; use hadoop, rest, glue, s3tables or nessie",
                        table->catalog);
}

static needle_status check_rest(const needle_iceberg_table *table, needle_error *err)
{
    if (table->location)
        return needle__fail(err, NEEDLE_EINVAL,
                            "a REST catalog takes a namespace and a table name, not a path");
    bool on_aws = needle__ice_aws_service(table) != NULL;
    if ((!table->rest_uri && !on_aws) || !table->table_namespace || !table->table_name)
        return needle__fail(err, NEEDLE_EINVAL, "a REST catalog needs %sa namespace and a table name",
                            on_aws ? "" : "its URI, ");
    if (is_catalog(table, "s3tables") && !table->warehouse)
        return needle__fail(err, NEEDLE_EINVAL,
                            "S3 Tables needs the ARN of the table bucket as its warehouse");
    return NEEDLE_OK;
}

static needle_status check_hadoop(const needle_iceberg_table *table, needle_error *err)
{
    if (table->rest_uri || table->token || table->credential || table->oauth_uri || table->oauth_scope ||
        table->oauth_audience || table->oauth_resource || table->header_count > 0 || table->sigv4_service ||
        table->sigv4_region)
        return needle__fail(err, NEEDLE_EINVAL,
                            "a Hadoop catalog takes no REST URI, token, credential or header");
    bool any_name = table->warehouse || table->table_namespace || table->table_name;
    if (table->location ? any_name : !table->warehouse || !table->table_name)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "a Hadoop catalog needs either the table's path, or a warehouse and the table's name");
    return NEEDLE_OK;
}

static needle_status check_names(const needle_iceberg_table *table, needle_error *err)
{
    needle_text level;
    for (const char *rest = table->table_namespace;
         needle__ice_namespace_next(table->table_namespace, &rest, &level);) {
        if (level.size == 0)
            return needle__fail(err, NEEDLE_EINVAL, "the namespace \"%s\" has an empty level",
                                table->table_namespace);
    }
    if ((table->table_name && !table->table_name[0]) ||
        (table->table_namespace && !table->table_namespace[0]))
        return needle__fail(err, NEEDLE_EINVAL, "the table's name or namespace is empty");
    return NEEDLE_OK;
}

needle_status needle__ice_table_options(const needle_iceberg_table *given, needle_iceberg_table *out,
                                        needle_error *err)
{
    NEEDLE__TRY(NEEDLE__OPTIONS(out, given, err));
    if (!out->catalog)
        out->catalog = out->rest_uri ? "rest" : "hadoop";
    NEEDLE__TRY(check_catalog(out, err));
    NEEDLE__TRY(needle__ice_is_rest(out) ? check_rest(out, err) : check_hadoop(out, err));
    if ((out->branch != NULL) + (out->tag != NULL) + (out->snapshot_id != NULL) > 1)
        return needle__fail(err, NEEDLE_EINVAL, "give only one of a branch, a tag and a snapshot id");
    return check_names(out, err);
}

bool needle__ice_namespace_next(const char *whole, const char **rest, needle_text *level)
{
    if (!*rest || !**rest)
        return false;
    *level = (needle_text){*rest, strcspn(*rest, strchr(whole, '\x1f') ? "\x1f" : ".")};
    *rest += level->size + ((*rest)[level->size] != '\0');
    return true;
}

needle_status needle__ice_catalog_load(const needle_iceberg_table *table, needle_store *store,
                                       const needle__control *control, needle__ice_catalog *out,
                                       needle_error *err)
{
    *out = (needle__ice_catalog){0};
    return needle__ice_is_rest(table) ? needle__ice_lease_load(table, store, control, out, err)
                                      : needle__ice_hadoop_load(table, store, control, out, err);
}

void needle__ice_catalog_release(needle__ice_catalog *catalog)
{
    json_decref(catalog->metadata);
    free(catalog->label);
    needle__bookmark_release(&catalog->bookmark);
    needle_iceberg_lease_close(catalog->lease);
    *catalog = (needle__ice_catalog){0};
}
