#include "config/lake_sections.h"

#include "base/buf.h"
#include "config/settings.h"
#include "support/fail.h"
#include "support/json.h"

/* A new reference to a node's value, without the nodes inside it. NULL when out of memory. */
static json_t *plain(const json_t *node)
{
    json_t *value = config_value(node), *member;
    if (!json_is_object(value) && !json_is_array(value))
        return json_incref(value);
    json_t *copy = json_is_object(value) ? json_object() : json_array();
    const char *name;
    int failed = 0;
    json_object_foreach(value, name, member) failed |= json_object_set_new(copy, name, plain(member));
    for (size_t i = 0; i < json_array_size(value); i++)
        failed |= json_array_append_new(copy, plain(json_array_get(value, i)));
    if (!failed)
        return copy;
    json_decref(copy);
    return NULL;
}

static bool expect_table(const config_file *file, const json_t *node, const char *name, const char *form,
                         needle_error *err)
{
    return json_is_object(config_value(node)) || fail(err, "%s is not a table: write [%s]", name, form) ||
           config_locate(file, node, err);
}

/* Declares each member of `section`: as a logical table of `tenant`, or if that is NULL, a physical one. */
static bool declare_all(const config_file *file, json_t *section, const char *tenant, settings *all,
                        needle_error *err)
{
    const char *name;
    json_t *node;
    if (!all->declarations)
        all->declarations = json_array();
    json_object_foreach(config_value(section), name, node)
    {
        if (!expect_table(file, node, name, tenant ? "namespaces.ID.NAME" : "tables.NAME", err))
            return false;
        if (json_object_get(config_value(node), "name"))
            return fail(err, "%s has its name from its heading; remove `name`", name) ||
                   config_locate(file, node, err);
        char place[sizeof err->message];
        snprintf(place, sizeof place, "%s, line %d", file->path,
                 (int)json_integer_value(json_object_get(node, "line")));
        json_t *declaration = json_pack("{s:o,s:s*,s:o}", "spec", plain(node), "namespace", tenant, "place",
                                        json_from_text(place));
        if (json_array_append_new(all->declarations, declaration) != 0 ||
            json_object_set_new(json_object_get(declaration, "spec"), "name", json_string(name)) != 0)
            return fail(err, "out of memory");
    }
    return true;
}

bool lake_sections_read_tables(const config_file *file, json_t *section, void *target, needle_error *err)
{
    return declare_all(file, section, NULL, target, err);
}

bool lake_sections_read_namespaces(const config_file *file, json_t *section, void *target, needle_error *err)
{
    const char *tenant;
    json_t *node;
    json_object_foreach(config_value(section), tenant, node)
    {
        if (!expect_table(file, node, tenant, "namespaces.ID.NAME", err) ||
            !declare_all(file, node, tenant, target, err))
            return false;
    }
    return true;
}
