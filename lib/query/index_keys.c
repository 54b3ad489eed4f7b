/* The public reports on an index's keys. They lie in this folder because they read from the lake the keys of
 * which the index stores only digests. */
#include "base/json.h"
#include "base/memory.h"
#include "index/read/key_stats.h"
#include "index/read/stats.h"
#include "query/key_values.h"
#include "query/lookup.h"

/* The most entries that are passed over to count keys exactly: a few seconds' work. */
enum { LOCAL_ENTRIES = 30000000, REMOTE_ENTRIES = 5000000 };

static needle_status read_keys(needle__snapshot *snapshot, needle__hits hits, needle__row_key_fn visit,
                               void *context, needle_error *err)
{
    needle__provider provider = needle__snapshot_provider(snapshot);
    provider.cache = NULL;
    needle__key_values_request request = {.provider = &provider, .source = provider.table->key_sources};
    return needle__key_values_read(&request, hits, visit, context, err);
}

needle_status needle_index_stats(needle_index *index, char **report, needle_error *err)
{
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    NEEDLE__REQUIRE(index, err);
    needle__snapshot *snapshot = needle__snapshot_acquire(index);
    needle__buf json = {0};
    needle__json_open(&json, NULL, '{');
    needle_status st =
        needle__snapshot_stats(snapshot, snapshot->state.object.remote ? REMOTE_ENTRIES : LOCAL_ENTRIES,
                               read_keys, &json, NULL, err);
    needle__json_close(&json, '}');
    if (st == NEEDLE_OK)
        st = needle__buf_finish(&json, report, err);
    needle__buf_release(&json);
    needle__snapshot_release(snapshot);
    return st;
}

needle_status needle_index_sample(needle_index *index, size_t count, uint64_t seed, char **report,
                                  needle_error *err)
{
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    NEEDLE__REQUIRE(index, err);
    needle__snapshot *snapshot = needle__snapshot_acquire(index);
    needle__buf json = {0};
    needle__json_open(&json, NULL, '{');
    needle__json_open(&json, "keys", '[');
    needle_status st = needle__key_stats_sample(snapshot, count, seed, read_keys, &json, err);
    needle__buf_text(&json, "]}");
    st = needle__snapshot_confirm(snapshot, st, err);
    if (st == NEEDLE_OK)
        st = needle__buf_finish(&json, report, err);
    needle__buf_release(&json);
    needle__snapshot_release(snapshot);
    return st;
}
