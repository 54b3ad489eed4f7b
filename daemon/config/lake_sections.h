/* The sections of the configuration file that describe a lake. Each takes the `settings` as its target. */
#ifndef NEEDLE_DAEMON_CONFIG_LAKE_SECTIONS_H
#define NEEDLE_DAEMON_CONFIG_LAKE_SECTIONS_H

#include "config/file.h"

/* [tables.NAME] and [namespaces.ID.NAME] hold the library's specs, which it checks when the lake opens. */
bool lake_sections_read_tables(const config_file *file, json_t *section, void *target, needle_error *err);
bool lake_sections_read_namespaces(const config_file *file, json_t *section, void *target, needle_error *err);

#endif
