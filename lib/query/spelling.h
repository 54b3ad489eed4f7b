/* Parsing text that says whose rows are meant: a namespace, or the key of a scope. Such text must be
 * spelled as the key is printed. To a login service "007" and "7" are two users, so they must not both
 * reach the integer key 7. */
#ifndef NEEDLE_QUERY_SPELLING_H
#define NEEDLE_QUERY_SPELLING_H

#include "column/key.h"

/* Parses as needle__key_parse() does, but gives NEEDLE_EINVAL unless each part is spelled as
 * needle__key_format() prints it. */
needle_status needle__key_parse_exact(const needle__field *const *parts, size_t part_count, needle_text text,
                                      needle__buf *out, needle_error *err);

#endif
