/* Iceberg's schemas and name mappings (the specification's Appendix C) as trees of fields. */
#ifndef NEEDLE_SOURCE_ICEBERG_SCHEMA_H
#define NEEDLE_SOURCE_ICEBERG_SCHEMA_H

#include "column/field.h"
#include "source/formats/json.h"

/* With `old`, a column that cannot be read gets the type null instead of failing: it may be long gone. */
needle_status needle__ice_schema_parse(needle__arena *arena, const json_t *json, bool old, needle__field *out,
                                       needle_error *err);

/* Gives the form that needle__source.name_mapping describes. */
needle_status needle__ice_mapping_parse(needle__arena *arena, const char *text, needle__field *out,
                                        needle_error *err);

/* Finds the field with this id, through structs only. */
bool needle__ice_schema_find(const needle__field *root, int32_t id, needle__path *out);

/* The text form of one scalar, given as needle__column_append_value() takes it. It lives in `arena`. */
needle_status needle__ice_value_text(needle__arena *arena, const needle__field *field, needle__bytes value,
                                     needle_text *out, needle_error *err);

#endif
