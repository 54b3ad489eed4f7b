#include "config/index_sections.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "support/fail.h"

#define AT(field) offsetof(index_settings, field)

enum { NAME_SIZE = 64, DAY_MS = 86400000, MAX_MB = 1 << 24, MAX_THREADS = 1024 };

static const setting index_table[] = {
    {"path", AT(path), .kind = SETTING_PATH},
    {"full_index", AT(full_index), .kind = SETTING_FLAG},
    {"cache_mb", AT(cache_mb), SETTING_COUNT, .max = MAX_MB},
    {"mirror_dir", AT(mirror_dir), .kind = SETTING_PATH},

    {"follow", AT(follow), .kind = SETTING_FLAG},
    {"follow_secs", AT(following.interval_ms), SETTING_SECONDS, .min = 1, .max = DAY_MS},
    {"settle_secs", AT(following.settle_ms), SETTING_SECONDS, .min = 1, .max = DAY_MS},
    {"max_lag_secs", AT(max_lag_ms), SETTING_SECONDS, .max = DAY_MS},
    {"memory_mb", AT(memory_mb), SETTING_COUNT, .min = 1, .max = MAX_MB},
    {"threads", AT(following.threads), SETTING_COUNT, .min = 1, .max = MAX_THREADS},

    {"time_column", AT(spec.time_column), .kind = SETTING_TEXT},
    {"covering", AT(spec.covering), .kind = SETTING_LIST},
    {"epoch_unit", AT(spec.epoch_unit), .kind = SETTING_TEXT},
    {"whole_keys", AT(whole_keys), .kind = SETTING_FLAG},

    {"catalog", AT(table.catalog), .kind = SETTING_TEXT},
    {"table", AT(table.location), .kind = SETTING_PATH},
    {"warehouse", AT(table.warehouse), .kind = SETTING_TEXT},
    {"namespace", AT(table.table_namespace), .kind = SETTING_TEXT},
    {"table_name", AT(table.table_name), .kind = SETTING_TEXT},
    {"branch", AT(table.branch), .kind = SETTING_TEXT},
    {"rest_uri", AT(table.rest_uri), .kind = SETTING_TEXT},
    {"rest_token", AT(table.token), .kind = SETTING_TEXT},
    {"rest_credential", AT(table.credential), .kind = SETTING_TEXT},
    {"oauth_uri", AT(table.oauth_uri), .kind = SETTING_TEXT},
    {"oauth_scope", AT(table.oauth_scope), .kind = SETTING_TEXT},
    {"oauth_audience", AT(table.oauth_audience), .kind = SETTING_TEXT},
    {"oauth_resource", AT(table.oauth_resource), .kind = SETTING_TEXT},
    {"sigv4_service", AT(table.sigv4_service), .kind = SETTING_TEXT},
    {"sigv4_region", AT(table.sigv4_region), .kind = SETTING_TEXT},
    {0},
};

/* Members whose items may hold commas, as paths and expressions do. */
static const struct {
    setting item;
    size_t items, count;
} lists[] = {
    {{"data", .kind = SETTING_PATH}, AT(following.data), AT(following.data_count)},
    {{"key_column", .kind = SETTING_TEXT}, AT(spec.key_columns), AT(spec.key_column_count)},
    {{"dimensions", .kind = SETTING_TEXT}, AT(spec.dimensions), AT(spec.dimension_count)},
    {{"include", .kind = SETTING_TEXT}, AT(spec.include), AT(spec.include_count)},
    {{"column_types", .kind = SETTING_TEXT}, AT(spec.column_types), AT(spec.column_type_count)},
    {{"rest_header", .kind = SETTING_TEXT}, AT(table.headers), AT(table.header_count)},
};

static const config_section list_members[] = {{.name = "data"},
                                              {.name = "key_column"},
                                              {.name = "dimensions"},
                                              {.name = "include"},
                                              {.name = "column_types"},
                                              {.name = "rest_header"},
                                              {0}};

static char ***items_of(index_settings *index, size_t list)
{
    return (char ***)(void *)((char *)index + lists[list].items);
}

static size_t *count_of(index_settings *index, size_t list)
{
    return (size_t *)(void *)((char *)index + lists[list].count);
}

/* A list is an array, or its only item. */
static bool read_list(const config_file *file, json_t *member, size_t list, index_settings *index,
                      needle_error *err)
{
    json_t *array = config_value(member);
    size_t count = json_is_array(array) ? json_array_size(array) : 1;
    char **items = *items_of(index, list) = (char **)calloc(count + 1, sizeof *items);
    if (!items)
        return fail(err, "out of memory");
    *count_of(index, list) = count;
    for (size_t i = 0; i < count; i++) {
        json_t *item = json_is_array(array) ? json_array_get(array, i) : member;
        if (!config_assign(file, &lists[list].item, config_value(item), (void *)&items[i], err))
            return config_locate(file, member, err);
    }
    return true;
}

static bool read_lists(const config_file *file, json_t *node, index_settings *index, needle_error *err)
{
    for (size_t list = 0; list < NEEDLE__COUNT(lists); list++) {
        json_t *member = json_object_get(config_value(node), lists[list].item.name);
        if (member && !read_list(file, member, list, index, err))
            return false;
    }
    return true;
}

static bool check_declaration(const index_settings *index, needle_error *err)
{
    const needle_iceberg_table *table = &index->table;
    if (index->following.data_count > 0 && index_has_table(index))
        return fail(err, "give `data` or an Iceberg table, not both");
    if (!index_has_table(index) && (table->catalog || table->warehouse || table->rest_uri || table->branch))
        return fail(err, "an Iceberg table needs `table`, or `namespace` and `table_name`");
    if (index_is_declared(index) && index->spec.key_column_count == 0)
        return fail(err, "an index that is declared with its source needs `key_column`");
    return true;
}

index_settings *index_sections_add(settings *all, const char *name, needle_error *err)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.");
    if (size == 0 || size >= NAME_SIZE || name[size]) {
        fail(err, "a name is 1 to %d letters, digits, dots, dashes and underscores", NAME_SIZE - 1);
        return NULL;
    }
    index_settings *grown = realloc(all->indexes, (all->index_count + 1) * sizeof *grown);
    if (grown) {
        all->indexes = grown;
        index_settings *added = &grown[all->index_count++];
        *added = all->index;
        added->path = NULL;
        added->follow = true;
        added->name = strdup(name);
        added->mirror_dir = all->index.mirror_dir ? strdup(all->index.mirror_dir) : NULL;
        if (added->name && (added->mirror_dir || !all->index.mirror_dir))
            return added;
    }
    fail(err, "out of memory");
    return NULL;
}

bool index_sections_read(const config_file *file, json_t *section, void *target, needle_error *err)
{
    const char *name;
    json_t *node;
    json_object_foreach(config_value(section), name, node)
    {
        if (!json_is_object(config_value(node)))
            return fail(err, "indexes.%s is not a table: write [indexes.NAME], then path = \"...\"", name) ||
                   config_locate(file, node, err);
        index_settings *index = index_sections_add(target, name, err);
        if (!index)
            return fail_within(err, "index \"%s\"", name) || config_locate(file, node, err);
        if (!config_apply(file, node, index_table, list_members, index, err) ||
            !read_lists(file, node, index, err))
            return false;
        if (!index->path)
            return fail(err, "index \"%s\" has no path", name) || config_locate(file, node, err);
        if (!check_declaration(index, err))
            return fail_within(err, "index \"%s\"", name) || config_locate(file, node, err);
    }
    return true;
}

void index_sections_release(settings *all)
{
    for (index_settings *index = all->indexes; index && index < all->indexes + all->index_count; index++) {
        for (size_t list = 0; list < NEEDLE__COUNT(lists); list++) {
            for (size_t i = 0; i < *count_of(index, list); i++)
                free((*items_of(index, list))[i]);
            free((void *)*items_of(index, list));
        }
        free(index->name);
        setting_release_all(index_table, index);
    }
    free(all->indexes);
}
