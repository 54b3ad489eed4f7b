/* A lookup in progress.
 *
 * Each key has an answer. select.c turns the answers' hits into one list of units, in output order: a unit is
 * a bounded number of rows of one file. decode.c works through the list, into the batch `out`. Its bytes
 * come either straight from a local file (local.c), or from a wave of ranges that were planned for the next
 * units and fetched together (wave.c). */
#ifndef NEEDLE_QUERY_QUERY_H
#define NEEDLE_QUERY_QUERY_H
#include "query/failure.h"
#include "query/query_internal.h"
#include "query/select.h"

/* A query is made in three steps. After the first the caller sets `provider`; after the second, each answer's
 * hits. The third takes how that went, which the caller has described in `q->failure`, and hands the query
 * over or closes it. With `keys` NULL there is one answer, which has no key. */
needle_status needle__query_new(const needle_query_options *opts, needle_query **out, needle_error *err);
needle_status needle__query_prepare(needle_query *q, const needle__dimension *dimension,
                                    const needle_text *keys, size_t key_count, needle_error *err);
needle_status needle__query_launch(needle_query *q, needle_status st, needle_query **out, needle_error *err);

needle_status needle__query_check_keys(const needle_text *keys, size_t key_count, needle_error *err);

/* Gives the canonical form of a key, or of a dimension's value, in the query's arena. */
needle_status needle__query_parse_key(needle_query *q, const needle__field *const *parts, size_t part_count,
                                      needle_text text, needle__bytes *out, needle_error *err);

#endif
