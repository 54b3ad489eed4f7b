/* Matches the names of columns, which writers spell in any letter case.
 *
 * An equal name always matches. A name that differs only in case matches if that is unambiguous. Two names
 * in one struct that differ only in case are called twins, and each twin matches only itself. */
#ifndef NEEDLE_COLUMN_NAMES_H
#define NEEDLE_COLUMN_NAMES_H

#include "column/field.h"

/* Whether two names are equal but for letter case. Such names have the same hash. */
bool needle__name_alike(const char *a, const char *b);
uint64_t needle__name_hash(const char *name);

/* Returns the position of the child that a name of `size` bytes matches, or -1. */
ptrdiff_t needle__name_find_sized(const needle__field *parent, const char *name, size_t size);

static inline ptrdiff_t needle__name_find(const needle__field *parent, const char *name)
{
    return needle__name_find_sized(parent, name, strlen(name));
}

/* Returns the position of the child of `parent` that is the same column as child `i` of `other`, or -1. */
ptrdiff_t needle__name_counterpart(const needle__field *parent, const needle__field *other, size_t i);

/* Whether a struct at any depth has twins. */
needle_status needle__name_has_twins(const needle__field *field, bool *out, needle_error *err);

#endif
