/* Making and closing a query, whatever kind of table it reads. query_internal.h explains how a query
 * works. */
#ifndef NEEDLE_QUERY_QUERY_H
#define NEEDLE_QUERY_QUERY_H

#include "query/bounds.h"
#include "query/failure.h"
#include "query/query_internal.h"

/* A query is made in three steps. After needle__query_new() the caller sets `provider`. After
 * needle__query_prepare() it sets the hits of each answer; if `keys` is NULL there is one answer, which
 * has no key. needle__query_launch() takes the status of that work, whose error the caller has written
 * into `q->failure`. It hands the query over, or closes it after a failure. */
needle_status needle__query_new(const needle_query_options *opts, needle_query **out, needle_error *err);
needle_status needle__query_prepare(needle_query *q, const needle__dimension *dimension,
                                    const needle_text *keys, size_t key_count, needle_error *err);
needle_status needle__query_launch(needle_query *q, needle_status st, needle_query **out, needle_error *err);

/* The two halves of needle__query_launch(). */
needle_status needle__query_make_units(needle_query *q);
needle_status needle__query_hand_over(needle_query *q, needle_status st, needle_query **out,
                                      needle_error *err);

/* Takes a query back to where needle__query_new() left it, but keeps its arena, its deadline and its clock.
 */
void needle__query_reset(needle_query *q, const needle_query_options *options);

/* NEEDLE_EINVAL if the list of keys, or the text of a key, is NULL. */
needle_status needle__query_check_keys(const needle_text *keys, size_t key_count, needle_error *err);

/* Gives the canonical form of a key, or of a dimension's value, in the query's arena. */
needle_status needle__query_parse_key(needle_query *q, const needle__field *const *parts, size_t part_count,
                                      needle_text text, needle__bytes *out, needle_error *err);

#endif
