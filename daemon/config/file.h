/* Reading the configuration file, which is held as the nodes of toml.h. Every error gives the file and the
 * line. */
#ifndef NEEDLE_DAEMON_CONFIG_FILE_H
#define NEEDLE_DAEMON_CONFIG_FILE_H

#include <jansson.h>

#include "config/setting.h"

/* {0} is a file with nothing in it. */
typedef struct {
    char *path;
    json_t *root;
} config_file;

/* A table of the file that has a reader of its own. An array of these ends with an empty entry. */
typedef struct {
    const char *name;
    bool (*read)(const config_file *file, json_t *node, void *target, needle_error *err);
} config_section;

/* Reads and parses the file. Close *out whatever the outcome. */
bool config_open(const char *path, config_file *out, needle_error *err);
void config_close(config_file *file);

static inline json_t *config_value(const json_t *node)
{
    return json_object_get(node, "value");
}

static inline bool config_has(const config_file *file, const char *name)
{
    return json_object_get(config_value(file->root), name) != NULL;
}

/* Puts the node's place before the error's message, and returns false. */
bool config_locate(const config_file *file, const json_t *node, needle_error *err);

/* Assigns a node's value to a setting's field of `target`. */
bool config_assign(const config_file *file, const setting *spec, json_t *value, void *target,
                   needle_error *err);

/* Assigns each member of a table node. A member that is in neither `table` nor `sections`, which may be NULL,
 * is an error. */
bool config_apply(const config_file *file, json_t *node, const setting *table, const config_section *sections,
                  void *target, needle_error *err);

bool config_read_sections(const config_file *file, const config_section *sections, void *target,
                          needle_error *err);

#endif
