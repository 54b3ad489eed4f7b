/* The [indexes.NAME] tables of the configuration file, which name an index and may declare what it holds. */
#ifndef NEEDLE_DAEMON_CONFIG_INDEX_SECTIONS_H
#define NEEDLE_DAEMON_CONFIG_INDEX_SECTIONS_H

#include "config/file.h"
#include "config/settings.h"

/* Reads the section into the `settings` at `target`. */
bool index_sections_read(const config_file *file, json_t *section, void *target, needle_error *err);

/* Adds an index with the top-level defaults and no path. Returns NULL on failure. */
index_settings *index_sections_add(settings *all, const char *name, needle_error *err);

void index_sections_release(settings *all);

#endif
