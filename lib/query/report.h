/* Writing the JSON report of a query. */
#ifndef NEEDLE_QUERY_REPORT_H
#define NEEDLE_QUERY_REPORT_H

#include "query/query_internal.h"

/* A report is a frame around one object for each answer. `rows` go between an object's head and its tail. */
void needle__report_begin(const needle_query *q, needle__buf *out);

void needle__report_head(const needle_query *q, const needle__answer *answer, needle__buf *out);
needle_status needle__report_tail(needle_query *q, needle__answer *answer, bool int64_as_string,
                                  needle__buf *out, needle_error *err);
void needle__report_end(const needle_query *q, needle__buf *out);

/* Ends a report too, and gives a list of answers its own `truncated` and `totals`. */
void needle__report_end_with_sums(const needle_query *q, needle__buf *out);

/* Leaves a stage that wrote a report: hands `json` over if `st` is NEEDLE_OK, and releases it otherwise. */
needle_status needle__report_finish(needle_query *q, needle_status st, needle__buf *json, char **report,
                                    needle_error *err);

/* Appends a member that names a file, with no secret of its URL. */
void needle__report_file(const char *name, const char *uri, needle__buf *out);

#endif
