/* Parses a query's parameters from JSON into typed values. */
#ifndef NEEDLE_SQL_PARAMS_H
#define NEEDLE_SQL_PARAMS_H

#include "column/column.h"

typedef struct {
    const char *name;     /* without its `$`; NULL: by position */
    needle__column value; /* one row of a scalar type: from plain JSON, null, bool, int64, float64 or utf8 */
} needle__sql_param;

typedef struct {
    needle__arena arena;
    needle__sql_param *items; /* all by name, or all by position */
    size_t count;
} needle__sql_params;

/* `json` may be NULL. Release *out also after a failure. */
needle_status needle__sql_params_read(const char *json, needle__sql_params *out, needle_error *err);
void needle__sql_params_release(needle__sql_params *params);

#endif
