/* Which columns an index includes: the list in its settings, and the part of a file's schema that the list
 * selects.
 *
 * Besides the listed columns, an index includes those that hold its key, its time column and the inputs of
 * its covering values. Columns are included whole, and in the types that their files have. A lookup then
 * binds and casts them exactly as it would in the lake, so a change of the table's schema needs no rewrite.
 */
#ifndef NEEDLE_INDEX_FORMAT_INCLUDED_COLUMNS_H
#define NEEDLE_INDEX_FORMAT_INCLUDED_COLUMNS_H

#include "index/format/settings.h"

/* The settings of an index, with the schema of the table that it follows, or NULL for plain files. */
typedef struct {
    const needle__settings *settings;
    const needle__field *table;
} needle__inclusion;

static inline bool needle__settings_include(const needle__settings *settings)
{
    return settings->spec.include_count > 0;
}

/* Whether the list names a top-level column of the index's schema. */
bool needle__inclusion_lists(needle__inclusion inclusion, const needle__field *column);

/* Whether a top-level column is included. It may be a column of a file, or of the index's schema. */
bool needle__inclusion_has(needle__inclusion inclusion, const needle__field *column);

/* Makes a struct of the included columns of `root`, in their order. In a table it leaves out the nested
 * fields that the table has dropped. The result shares names with `root`. */
needle_status needle__inclusion_project(needle__inclusion inclusion, const needle__field *root,
                                        needle__arena *arena, needle__field *out, needle_error *err);

/* Whether projecting `root` would leave out any of its fields, at any depth. */
needle_status needle__inclusion_omits(needle__inclusion inclusion, const needle__field *root, bool *out,
                                      needle_error *err);

#endif
