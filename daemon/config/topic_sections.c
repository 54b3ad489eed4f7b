#include "config/topic_sections.h"

#include <stdlib.h>
#include <string.h>

#include "support/fail.h"

#define AT(field) offsetof(topic, field)

enum { DAY_MS = 86400000, MAX_MB = 1 << 24, MAX_THREADS = 1024 };

static const setting topic_table[] = {
    {"topic", AT(topic), .kind = SETTING_TEXT},
    {"table", AT(table), .kind = SETTING_TEXT},
    {"brokers", AT(brokers), .kind = SETTING_LIST},
    {"properties_file", AT(properties_file), .kind = SETTING_PATH},
    {"token_command", AT(token_command), .kind = SETTING_TEXT},
    {"skip_lost", AT(skip_lost), .kind = SETTING_LIST},
    {"ignore_unknown", AT(ignore_unknown), .kind = SETTING_FLAG},
    {"epoch_unit", AT(epoch_unit), .kind = SETTING_TEXT},
    {"flush_mb", AT(flush_mb), SETTING_COUNT, .min = 1, .max = MAX_MB},
    {"flush_secs", AT(flush_ms), SETTING_SECONDS, .min = 1, .max = DAY_MS},
    {"memory_mb", AT(memory_mb), SETTING_COUNT, .min = 1, .max = MAX_MB},
    {"threads", AT(threads), SETTING_COUNT, .min = 1, .max = MAX_THREADS},
    {0},
};

static const config_section inner_sections[] = {{.name = "properties"}, {0}};

/* TOML reads sasl.username = "a" as a table within a table, so the names are joined again. */
static bool add_properties(const config_file *file, const json_t *node, const char *name, json_t *list,
                           needle_error *err)
{
    json_t *value = config_value(node), *member;
    const char *key;
    bool ok = true;
    json_object_foreach(value, key, member)
    {
        json_t *inner = json_sprintf("%s%s%s", name, *name ? "." : "", key);
        ok = ok && (inner ? add_properties(file, member, json_string_value(inner), list, err)
                          : fail(err, "out of memory"));
        json_decref(inner);
    }
    if (json_is_object(value))
        return ok;
    json_t *pair;
    if (*name && json_is_string(value) && strlen(json_string_value(value)) == json_string_length(value))
        pair = json_sprintf("%s=%s", name, json_string_value(value));
    else if (*name && json_is_integer(value))
        pair = json_sprintf("%s=%" JSON_INTEGER_FORMAT, name, json_integer_value(value));
    else if (*name && json_is_boolean(value))
        pair = json_sprintf("%s=%s", name, json_is_true(value) ? "true" : "false");
    else
        return fail(err, "properties must be a table of text, whole numbers, true and false") ||
               config_locate(file, node, err);
    return json_array_append_new(list, pair) == 0 || fail(err, "out of memory");
}

static bool read_topic(const config_file *file, json_t *node, const char *name, topic *out, needle_error *err)
{
    const json_t *properties = json_object_get(config_value(node), "properties");
    if (!json_is_object(config_value(node)))
        return fail(err, "topics.%s is not a table: write [topics.NAME]", name) ||
               config_locate(file, node, err);
    out->name = strdup(name);
    out->topic = strdup(name);
    out->properties = json_array();
    if (!out->name || !out->topic || !out->properties)
        return fail(err, "out of memory");
    if (!config_apply(file, node, topic_table, inner_sections, out, err) ||
        (properties && !add_properties(file, properties, "", out->properties, err)))
        return false;
    return out->table || fail(err, "topic \"%s\" has no table", name) || config_locate(file, node, err);
}

static bool same_text(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool topic_sections_read(const config_file *file, json_t *section, void *target, needle_error *err)
{
    settings *all = target;
    const char *name;
    json_t *node;
    all->topics = calloc(json_object_size(config_value(section)) + 1, sizeof *all->topics);
    if (!all->topics)
        return fail(err, "out of memory");
    json_object_foreach(config_value(section), name, node)
    {
        topic *added = &all->topics[all->topic_count++];
        if (!read_topic(file, node, name, added, err))
            return false;
        for (const topic *other = all->topics; other < added; other++) {
            if (same_text(other->topic, added->topic) && same_text(other->table, added->table))
                return fail(err, "topics.%s has the same topic and table as topics.%s", name, other->name) ||
                       config_locate(file, node, err);
        }
    }
    return true;
}

void topic_sections_release(settings *config)
{
    for (size_t i = 0; i < config->topic_count; i++) {
        free(config->topics[i].name);
        json_decref(config->topics[i].properties);
        setting_release_all(topic_table, &config->topics[i]);
    }
    free(config->topics);
}
