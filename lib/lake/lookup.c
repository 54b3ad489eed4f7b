/* The public lookups and scans of a managed table or view. They resolve the caller's access, pin the parts
 * that may hold the keys, and then run as the same query as a lookup in an attached table. */
#include "auth/scope.h"
#include "base/memory.h"
#include "catalog/change_feed.h"
#include "catalog/connection_pool.h"
#include "catalog/view.h"
#include "lake/read/part_hits.h"
#include "lake/views/read.h"
#include "query/decode.h"
#include "query/dimension.h"
#include "query/key_values.h"
#include "query/repeats.h"
#include "query/select/select.h"
#include "query/stages.h"

/* Whether the caller may have a key's rows at all, and which parts' keys find them. */
static needle_status make_search(const needle_query *q, const needle__access *a, const needle__answer *answer,
                                 needle__search *search, needle_error *err)
{
    const needle__table_def *table = a->pinned.table;
    const needle__bytes *key = NULL;
    if (q->by_key)
        key = &answer->key;
    else if (a->key_text.data)
        key = &a->key;
    const needle__bytes *tenant = a->tenant_text.data ? &a->tenant : NULL;
    bool paired = table->packing_key != table->lookup_key;
    bool other_key = a->key_text.data && key && needle__bytes_compare(*key, a->key) != 0;
    bool other_tenant = !paired && key && tenant && needle__bytes_compare(*key, *tenant) != 0;
    if (other_key || (other_tenant && needle__scope_confined(q->options.scope)))
        return needle__fail(err, NEEDLE_EFORBIDDEN, "the key lies outside the scope");
    if (other_tenant)
        return needle__fail(err, NEEDLE_EINVAL,
                            "in table \"%s\" a key is its own namespace, and these two differ",
                            q->options.table);
    if (paired && key && !tenant)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "a lookup in table \"%s\" needs a namespace: its lookup key \"%s\" is not its packing key \"%s\"",
            q->options.table, table->schema.children[table->lookup_key].name,
            table->schema.children[table->packing_key].name);
    *search = (needle__search){.packing_key = tenant ? tenant : key, .lookup_key = paired ? key : NULL};
    return NEEDLE_OK;
}

/* Pins the parts of the searches. Sets *altered, instead, if the table has changed since it was resolved. */
static needle_status pin_parts(needle_query *q, needle__part_hits *reading, needle__search *searches,
                               bool *altered, needle_error *err)
{
    needle__pinned *pinned = &reading->access.pinned, newer;
    needle__part_filter filter = {.as_is = true, .no_parts = q->answer_count == 0};
    bool one_tenant = reading->access.tenant_text.data != NULL;
    if (q->answer_count > 0 && searches->packing_key) {
        filter.packing_key_count = one_tenant ? 1 : q->answer_count;
        needle__bytes *keys = needle__arena_alloc(&q->arena, filter.packing_key_count, sizeof *keys);
        if (!keys)
            return needle__no_memory(err);
        for (size_t i = 0; i < filter.packing_key_count; i++)
            keys[i] = *searches[i].packing_key;
        filter.packing_keys = keys;
    }
    if (pinned->table->view)
        return needle__view_read_open(q, reading, searches, &filter, altered, err);
    NEEDLE__TRY(needle__lake_pin(pinned->lake, NULL, pinned->table->id, &filter, &newer, &q->control, err));
    *altered = newer.table != pinned->table;
    bool moved = newer.seq != pinned->seq;
    needle__pinned_release(*altered ? &newer : pinned);
    if (*altered)
        return NEEDLE_OK;
    *pinned = newer;
    for (size_t i = 0; i < q->answer_count && pinned->part_count > 0; i++) {
        size_t first = filter.packing_key_count > 1 && i > 0 ? pinned->key_ends[i - 1] : 0;
        searches[i].parts = pinned->parts + first;
        searches[i].part_count =
            (filter.packing_key_count > 1 ? pinned->key_ends[i] : pinned->part_count) - first;
    }
    return moved ? needle__part_hits_describe(q, reading, err) : NEEDLE_OK;
}

static needle_status look_up(needle_query *q, needle_lake *lake, const needle_text *keys, size_t key_count,
                             bool as_is, bool *altered, needle_error *err)
{
    const needle_query_options *o = &q->options;
    needle__part_hits *reading;
    if (needle__query_has(q, NEEDLE_QUERY_NO_VERIFY))
        NEEDLE__TRY(needle_scope_check(o->scope, NEEDLE_ACTION_OPERATE, o->table, err));
    NEEDLE__TRY(needle__part_hits_new(q, lake, &reading, err));
    needle__access_request request = {o->scope, NEEDLE_ACTION_READ, o->table, o->namespace_id};
    NEEDLE__TRY(as_is
                    ? needle__access_resolve_as_is(lake, &request, &q->arena, &reading->access, err)
                    : needle__access_resolve(lake, &request, &q->arena, &reading->access, &q->control, err));
    if (keys && !o->dimension && reading->access.lookup_key < 0)
        return needle__fail(err, NEEDLE_EFORBIDDEN, "table \"%s\" has no column to look a key up in",
                            o->table);
    NEEDLE__TRY(needle__part_hits_describe(q, reading, err));
    const needle__view_def *view = reading->access.pinned.table->view;
    q->provider.is_view = view != NULL;
    q->provider.group_key_count = view && !reading->access.logical ? view->key_count : 0;
    const needle__dimension *dimension;
    const needle__key_interval *intervals = NULL;
    NEEDLE__TRY(needle__query_find_dimension(q, key_count, &dimension, err));
    if (!dimension && needle__query_has(q, NEEDLE_QUERY_PREFIX))
        return needle__fail(err, NEEDLE_EINVAL, "in a managed table, a prefix needs a sorted dimension");
    NEEDLE__TRY(dimension ? needle__query_prepare_dimension(q, dimension, keys, key_count, &intervals, err)
                          : needle__query_prepare(q, NULL, keys, key_count, err));

    needle__search *searches = needle__arena_alloc(&q->arena, q->answer_count, sizeof *searches);
    if (!searches)
        return needle__no_memory(err);
    for (size_t i = 0; i < q->answer_count; i++) {
        NEEDLE__TRY(make_search(q, &reading->access, &q->answers[i], &searches[i], err));
        searches[i].dimension = dimension;
        searches[i].interval = dimension ? &intervals[i] : NULL;
    }
    NEEDLE__TRY(pin_parts(q, reading, searches, altered, err));
    if (*altered || reading->view)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__repeats_mark(q, err));
    for (size_t i = 0; i < q->answer_count; i++) {
        if (q->answers[i].repeats)
            searches[i].part_count = 0;
    }
    NEEDLE__TRY(needle__part_hits_find(q, reading, searches, err));
    return dimension ? needle__query_confirm(q, dimension->source, intervals, err) : NEEDLE_OK;
}

/* A lookup on the state at hand, made while the catalog is asked whether that state is the newest. */
typedef struct {
    needle_query *query;
    needle_lake *lake;
    const needle_text *key;
    bool made;
} guess;

/* A remote store or a view takes far longer than the catalog, and a logical table is in the catalog alone. */
static bool worth_guessing(needle_lake *lake, const needle_query_options *o)
{
    needle__pinned pinned = {0};
    bool worth = o->flags & NEEDLE_QUERY_READ_AHEAD && o->table && lake->max_staleness_ns == 0 &&
                 needle__lake_has_keys(lake) && needle__connection_pool_can_overlap(lake->catalog) &&
                 needle__uri_is_local(needle__catalog_store(lake->catalog)) &&
                 needle__lake_pin(lake, o->table, 0, &(needle__part_filter){.no_parts = true, .as_is = true},
                                  &pinned, NULL, NULL) == NEEDLE_OK &&
                 !pinned.table->view;
    needle__pinned_release(&pinned);
    return worth;
}

static void make_guess(void *context)
{
    guess *g = context;
    needle_query *q = g->query;
    needle_error ignored; /* it may come of an old state, and otherwise comes again */
    bool altered = false;
    g->made = look_up(q, g->lake, g->key, 1, true, &altered, &ignored) == NEEDLE_OK && !altered &&
              needle__query_select(q, &ignored) == NEEDLE_OK &&
              needle__query_read_ahead(q, &ignored) == NEEDLE_OK;
}

/* Sets *confirmed if the query is ready, and has every commit that landed before this call. */
static needle_status try_guess(guess *g, bool *confirmed, needle_error *err)
{
    uint64_t head;
    NEEDLE__TRY(
        needle__change_feed_head_during(g->lake->catalog, make_guess, g, &head, &g->query->control, err));
    const needle__part_hits *reading = g->query->provider.self;
    *confirmed = g->made && reading->access.pinned.seq == head;
    return NEEDLE_OK;
}

static needle_status start(needle_lake *lake, const needle_text *keys, size_t key_count,
                           const needle_query_options *opts, needle_query **out, needle_error *err)
{
    NEEDLE__REQUIRE(out, err);
    *out = NULL;
    if (!lake)
        return needle__fail(err, NEEDLE_EINVAL, "the lake is NULL");
    NEEDLE__TRY(needle__query_check_keys(keys, key_count, err));
    for (bool first = true;; first = false) {
        needle_query *q;
        bool altered = false, confirmed = false;
        NEEDLE__TRY(needle__query_new(opts, &q, err));
        if (first && key_count == 1 && worth_guessing(lake, &q->options)) {
            needle_status st = try_guess(&(guess){q, lake, keys, false}, &confirmed, &q->failure);
            if (st != NEEDLE_OK)
                return needle__query_launch(q, st, out, err);
            if (confirmed) {
                *out = q;
                return NEEDLE_OK;
            }
        } else {
            needle_status st = look_up(q, lake, keys, key_count, false, &altered, &q->failure);
            if (!altered)
                return needle__query_launch(q, st, out, err);
        }
        needle_query_close(q);
    }
}

needle_status needle_lake_lookup(needle_lake *lake, const needle_text *keys, size_t key_count,
                                 const needle_query_options *opts, needle_query **out, needle_error *err)
{
    static const needle_text no_keys[1];
    return start(lake, key_count > 0 ? keys : no_keys, key_count, opts, out, err);
}

needle_status needle_lake_scan(needle_lake *lake, const needle_query_options *opts, needle_query **out,
                               needle_error *err)
{
    return start(lake, NULL, 0, opts, out, err);
}
