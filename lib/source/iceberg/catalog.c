#include "source/iceberg/catalog.h"

#include "base/memory.h"
#include "base/options.h"

static needle_status check_catalog(const char *name, needle_error *err)
{
    static const struct {
        const char *name, *endpoint;
    } others[] = {
        {"glue", "Glue's Iceberg REST endpoint, https://glue.REGION.amazonaws.com/iceberg, behind a proxy "
                 "that signs requests"},
        {"nessie", "Nessie's Iceberg REST endpoint, http://HOST:19120/iceberg"},
    };
    if (strcmp(name, "hadoop") == 0 || strcmp(name, "rest") == 0)
        return NEEDLE_OK;
    for (size_t i = 0; i < NEEDLE__COUNT(others); i++) {
        if (strcmp(name, others[i].name) == 0)
            return needle__fail(err, NEEDLE_EUNSUPPORTED,
                                "unsupported catalog \"%s\"; use the catalog \"rest\" with %s", name,
                                others[i].endpoint);
    }
    return needle__fail(err, NEEDLE_EUNSUPPORTED, "unsupported catalog \"%s\"; use \"rest\" or \"hadoop\"",
                        name);
}

static needle_status check_rest(const needle_iceberg_table *table, needle_error *err)
{
    if (table->location)
        return needle__fail(err, NEEDLE_EINVAL,
                            "a REST catalog takes a namespace and a table name, not a path");
    if (!table->rest_uri || !table->table_namespace || !table->table_name)
        return needle__fail(err, NEEDLE_EINVAL, "a REST catalog needs its URI, a namespace and a table name");
    return NEEDLE_OK;
}

static needle_status check_hadoop(const needle_iceberg_table *table, needle_error *err)
{
    if (table->rest_uri || table->token || table->credential || table->oauth_uri || table->oauth_scope)
        return needle__fail(err, NEEDLE_EINVAL, "a Hadoop catalog takes no REST URI, token or credential");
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
    NEEDLE__TRY(check_catalog(out->catalog, err));
    NEEDLE__TRY(strcmp(out->catalog, "rest") == 0 ? check_rest(out, err) : check_hadoop(out, err));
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
    return table->rest_uri ? needle__ice_lease_load(table, store, control, out, err)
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
