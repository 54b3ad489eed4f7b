#include "config/file.h"

#include <stdlib.h>
#include <string.h>

#include "base/buf.h"
#include "config/toml.h"
#include "support/fail.h"
#include "support/json.h"
#include "support/small_file.h"

bool config_open(const char *path, config_file *out, needle_error *err)
{
    needle__buf text = {0};
    json_error_t problem;
    *out = (config_file){.path = strdup(path)};
    bool ok = out->path ? small_file_read(path, &text, err) : fail(err, "out of memory");
    if (ok && text.size >= 2 && (!memcmp(text.data, "\xff\xfe", 2) || !memcmp(text.data, "\xfe\xff", 2)))
        ok = fail(err, "%s is UTF-16; save it as UTF-8", path);
    if (ok) {
        out->root = toml_to_json(needle__buf_string(&text), text.size, &problem);
        ok = out->root || fail(err, "%s, line %d: %s", path, problem.line, problem.text);
    }
    needle__buf_release(&text);
    return ok;
}

void config_close(config_file *file)
{
    free(file->path);
    json_decref(file->root);
    *file = (config_file){0};
}

bool config_locate(const config_file *file, const json_t *node, needle_error *err)
{
    return fail_within(err, "%s, line %d", file->path,
                       (int)json_integer_value(json_object_get(node, "line")));
}

static bool append_string(needle__buf *text, const json_t *value)
{
    const char *string = json_string_value(value);
    if (!string || strlen(string) != json_string_length(value))
        return false;
    needle__buf_append(text, string, strlen(string));
    return true;
}

static bool append_list(needle__buf *text, const json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        needle__buf_append(text, ",", i > 0);
        if (!append_string(text, config_value(json_array_get(items, i))))
            return false;
    }
    return true;
}

static bool append_path(needle__buf *text, const json_t *value, const char *config_path)
{
    const char *path = json_string_value(value), *slash = strrchr(config_path, '/');
    if (path && slash && *path && *path != '/' && !strstr(path, "://") && !strstr(path, "-----BEGIN"))
        needle__buf_append(text, config_path, (size_t)(slash + 1 - config_path));
    return append_string(text, value);
}

/* Spells a value as it would stand on the command line. False if it has the wrong type. */
static bool spell(const config_file *file, const setting *spec, json_t *value, needle__buf *text)
{
    switch (spec->kind) {
    case SETTING_PATH:
        return append_path(text, value, file->path);
    case SETTING_LIST:
        return json_is_array(value) ? append_list(text, value) : append_string(text, value);
    case SETTING_TEXT:
        return append_string(text, value);
    default:
        if (spec->kind == SETTING_FLAG ? !json_is_boolean(value) : !json_is_number(value))
            return false;
        json_write(text, json_incref(value));
        return true;
    }
}

bool config_assign(const config_file *file, const setting *spec, json_t *value, void *target,
                   needle_error *err)
{
    static const char *const wanted[] = {
        [SETTING_TEXT] = "text in quotes",  [SETTING_PATH] = "a path in quotes",
        [SETTING_LIST] = "a list of text",  [SETTING_FLAG] = "true or false",
        [SETTING_COUNT] = "a whole number", [SETTING_SECONDS] = "a number of seconds"};
    needle__buf text = {0};
    bool ok = spell(file, spec, value, &text) || fail(err, "the value must be %s", wanted[spec->kind]);
    if (ok && text.failed)
        ok = fail(err, "out of memory");
    if (ok && (text.size > 0 || spec->kind != SETTING_LIST))
        ok = setting_assign(spec, target, needle__buf_string(&text), err);
    needle__buf_release(&text);
    return ok || fail_within(err, "%s", spec->name);
}

static bool is_section(const config_section *sections, const char *name)
{
    for (; sections && sections->name; sections++) {
        if (strcmp(sections->name, name) == 0)
            return true;
    }
    return false;
}

bool config_apply(const config_file *file, json_t *node, const setting *table, const config_section *sections,
                  void *target, needle_error *err)
{
    const char *name;
    json_t *member;
    json_object_foreach(config_value(node), name, member)
    {
        if (is_section(sections, name))
            continue;
        const setting *spec = setting_find(table, (needle_text){name, strlen(name)});
        if (!spec || spec->traits & SETTING_ONLY_FLAG)
            return fail(err, "unknown setting \"%s\"%s", name, node == file->root ? "" : " in this table") ||
                   config_locate(file, member, err);
        if (!config_assign(file, spec, config_value(member), target, err))
            return config_locate(file, member, err);
    }
    return true;
}

bool config_read_sections(const config_file *file, const config_section *sections, void *target,
                          needle_error *err)
{
    for (; sections->name; sections++) {
        json_t *node = json_object_get(config_value(file->root), sections->name);
        if (node && !json_is_object(config_value(node)))
            return fail(err, "%s must be a table, as in [%s.NAME]", sections->name, sections->name) ||
                   config_locate(file, node, err);
        if (node && !sections->read(file, node, target, err))
            return false;
    }
    return true;
}
