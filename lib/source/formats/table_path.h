/* Turns a path in a table's metadata, which holds no escapes, into the URI that a store takes. */
#ifndef NEEDLE_SOURCE_FORMATS_TABLE_PATH_H
#define NEEDLE_SOURCE_FORMATS_TABLE_PATH_H

#include "base/arena.h"
#include "base/error.h"

/* The path without a leading "file:". */
const char *needle__table_path_bare(const char *path);

/* The caller frees *out. */
needle_status needle__table_path(const char *path, char **out, needle_error *err);

/* *out lies in `path` or in `arena`. */
needle_status needle__table_path_kept(needle__arena *arena, const char *path, const char **out,
                                      needle_error *err);

#endif
