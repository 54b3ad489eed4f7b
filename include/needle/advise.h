/* Forecasting what lookups cost on an object store, and which way of storing the lake costs least. */
#ifndef NEEDLE_ADVISE_H
#define NEEDLE_ADVISE_H

#include <needle/core.h>
#include <needle/query.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A price of 0 selects the default, which is a list price of January 2027 in dollars. For something that
 * costs nothing, give -1. A GB is 2^30 bytes, and a month is 30 days. */
typedef struct {
    size_t struct_size;
    double rate;          /* lookups a second; default 100 */
    double get_price;     /* of a million GETs; default 0.40, as on S3 */
    double storage_price; /* of a GB for a month; default 0.023, as on S3 */
    double
        kv_read_price; /* of a million reads of 4 KiB from a key-value store; default 0.125, as on DynamoDB */
    double kv_storage_price; /* of a GB for a month in that store; default 0.25, as on DynamoDB */
    const char *temp_dir;    /* where a sample is rewritten; default: $TMPDIR or /var/tmp */
} needle_advise_options;

/* Forecasts the mean cost of looking up one key with the options `query`, with no cache, if the lake and the
 * index lay on an object store. With no `keys`, it draws keys as needle_index_sample() does. It reads a
 * sample of the lake, and changes neither the lake nor the index. `query` and `opts` may be NULL.
 *
 * The report has `choices`, which are "as-is", "included", "prepared" and "key-value". Each has `choice`, and
 * either `unavailable`, which gives a reason, or `requests`, `bytes`, `extra_storage_bytes`, `monthly_cost`
 * and, but for the last, the shell `command` that makes the choice. The report also has `rate`, `prices`,
 * `keys`, `rows`, `recommended`, which names the cheapest of the first three, its `command`,
 * `key_value_is_cheaper` and `notes`.
 * Ownership: the caller frees *report. Threads: any. */
NEEDLE_API needle_status needle_index_advise(needle_index *index, const needle_text *keys, size_t key_count,
                                             const needle_query_options *query,
                                             const needle_advise_options *opts, char **report,
                                             needle_error *err);

#ifdef __cplusplus
}
#endif
#endif
