/* Parsing the types that a user declares for columns with --column-type. */
#ifndef NEEDLE_INDEX_FORMAT_DECLARED_TYPES_H
#define NEEDLE_INDEX_FORMAT_DECLARED_TYPES_H

#include <needle/index.h>

#include "column/field.h"

enum { NEEDLE__MAX_DECLARED = 256 };

/* Makes a struct with a child for each "name:type" of the spec. */
needle_status needle__declared_parse(needle__arena *arena, const needle_index_spec *spec, needle__field *out,
                                     needle_error *err);

#endif
