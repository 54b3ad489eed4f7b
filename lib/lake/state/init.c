/* The public calls that give a catalog its store: needle_lake_init() and needle_lake_take_over(). */
#include <needle/table.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "catalog/take_over.h"
#include "lake/state/lake.h"

/* What both calls hold. */
typedef struct {
    needle_store *store;
    char *root; /* normalized; NULL: not given */
    needle__catalog *catalog;
} site;

static needle_status prepare_site(site *s, const char *location, const char *store_uri, needle_store *store,
                                  needle_error *err)
{
    if (!location || !*location)
        return needle__fail(err, NEEDLE_EINVAL, "no lake was named");
    NEEDLE__TRY(needle__store_use(store, &s->store, err));
    return store_uri ? needle__uri_normalize(store_uri, &s->root, err) : NEEDLE_OK;
}

static void release_site(site *s)
{
    needle__catalog_close(s->catalog);
    needle_store_close(s->store);
    free(s->root);
}

static needle_status write_report(const needle__catalog *catalog, bool created, char **report,
                                  needle_error *err)
{
    needle__buf json = {0};
    needle__json_open(&json, NULL, '{');
    needle__json_bool(&json, "created", created);
    needle__json_text(&json, "id", needle__catalog_id(catalog));
    needle__json_text(&json, "store", needle__catalog_store(catalog));
    needle__json_close(&json, '}');
    return needle__buf_finish(&json, report, err);
}

needle_status needle_lake_init(const char *location, const char *store_uri, const needle_lake_options *opts,
                               char **report, needle_error *err)
{
    needle_lake_options options;
    site s = {0};
    bool created = false;
    if (report)
        *report = NULL;
    NEEDLE__TRY(NEEDLE__OPTIONS(&options, opts, err));
    NEEDLE__TRY(needle__flags_check(options.flags, NEEDLE_LAKE_NO_CACHE, err));
    needle_status st = prepare_site(&s, location, store_uri, options.store, err);
    if (st == NEEDLE_OK)
        st = needle__catalog_create(location, s.store, s.root, &created, &s.catalog, err);
    if (st == NEEDLE_OK && report)
        st = write_report(s.catalog, created, report, err);
    release_site(&s);
    return st;
}

static needle_status report_takeover(const needle__catalog *catalog, const needle__takeover *done,
                                     char **report, needle_error *err)
{
    needle__buf json = {0};
    needle__json_open(&json, NULL, '{');
    needle__json_text(&json, "id", needle__catalog_id(catalog));
    needle__json_text(&json, "store", needle__catalog_store(catalog));
    needle__json_uint(&json, "seq", done->seq);
    needle__json_uint(&json, "parts", done->parts);
    needle__json_uint(&json, "parts_missing", done->parts_missing);
    needle__json_uint(&json, "parts_unknown", done->parts_unknown);
    needle__json_uint(&json, "commits_lost", done->commits_lost);
    needle__json_close(&json, '}');
    return needle__buf_finish(&json, report, err);
}

needle_status needle_lake_take_over(const char *location, const char *store_uri,
                                    const needle_take_over_options *opts, char **report, needle_error *err)
{
    needle_take_over_options options;
    needle__takeover done;
    site s = {0};
    if (report)
        *report = NULL;
    NEEDLE__TRY(NEEDLE__OPTIONS(&options, opts, err));
    NEEDLE__TRY(needle__flags_check(options.flags, NEEDLE_TAKE_OVER_ALLOW_MISSING, err));
    bool allow_missing = options.flags & NEEDLE_TAKE_OVER_ALLOW_MISSING;
    needle_status st = prepare_site(&s, location, store_uri, options.store, err);
    if (st == NEEDLE_OK)
        st = needle__catalog_open(location, s.store, &s.catalog, err);
    if (st == NEEDLE_OK)
        st = needle__catalog_take_over(s.catalog, s.root, allow_missing, &done, err);
    if (st == NEEDLE_OK && report)
        st = report_takeover(s.catalog, &done, report, err);
    release_site(&s);
    return st;
}
