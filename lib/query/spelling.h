/* Text that says whose rows are meant: a namespace, or the key of a scope. It must be spelled as the key is
 * printed. "007" and "7" are two callers to whoever logged them in, so both must not reach the integer 7. */
#ifndef NEEDLE_QUERY_SPELLING_H
#define NEEDLE_QUERY_SPELLING_H

#include "column/key.h"

/* needle__key_parse(), but NEEDLE_EINVAL for any other spelling of a part than needle__key_format()'s. */
needle_status needle__key_parse_exact(const needle__field *const *parts, size_t part_count, needle_text text,
                                      needle__buf *out, needle_error *err);

#endif
