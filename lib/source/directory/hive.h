/* Parses Hive partition folders. Such a folder is called `name=value`, and both parts are percent-escaped. */
#ifndef NEEDLE_SOURCE_DIRECTORY_HIVE_H
#define NEEDLE_SOURCE_DIRECTORY_HIVE_H

#include "column/column.h"
#include "source/source.h"

/* Gives the values of a file's `name=value` folders. A folder counts if it lies in `uri` after the first
 * `root_size` bytes, or belongs to an unbroken series of such folders just before that point. If two
 * folders have the same name, the inner one wins. */
needle_status needle__hive_parse(needle__arena *arena, const char *uri, size_t root_size,
                                 const needle__partition_value **values, size_t *count, needle_error *err);

/* Whether the text is an integer as programs print one: no plus sign, no leading zero, and no blanks. */
bool needle__hive_is_integer(needle_text text);

/* Appends `count` copies of a folder's value, as needle__text_parse() does. A date may also be 20240131. */
needle_status needle__hive_append(needle__column *column, needle_text text, size_t count, needle_error *err);

/* NEEDLE_EINVAL unless the type holds the value. A bare number is no date or time, as its unit is unknown. */
needle_status needle__hive_check(const needle__field *type, needle_text text, needle_error *err);

#endif
