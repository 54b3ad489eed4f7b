/* Covering values as rows, for the formats that have no place for a report. */
#ifndef NEEDLE_CLI_SUPPORT_COVERING_H
#define NEEDLE_CLI_SUPPORT_COVERING_H

#include <needle/query.h>

/* Writes one row for each key and file: `key`, `file` and the aggregates. Returns an exit status. */
int cli_write_covering(needle_query *query, const needle_output *output);

#endif
