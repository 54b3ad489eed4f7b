/* Parses the types of managed columns as users spell them, such as "int64", "decimal(9,2)" or
 * "list<struct<a:utf8,b:date>>". */
#ifndef NEEDLE_CATALOG_TYPE_NAME_H
#define NEEDLE_CATALOG_TYPE_NAME_H

#include "column/field.h"

/* Parses the type at *text into `field`, whose children live in `arena`, and moves *text past it. */
needle_status needle__type_parse(needle__arena *arena, const char **text, needle__field *field,
                                 needle_error *err);

/* Numbers the field and its descendants with ids from *next on. */
void needle__type_number(needle__field *field, int32_t *next);

/* Whether every value of type `from` is also a value of type `to`, and has the same key there. */
bool needle__type_widens(const needle__field *from, const needle__field *to);

#endif
