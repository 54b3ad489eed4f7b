#include "lake/maintenance/retention.h"

#include <needle/upkeep.h>

#include "base/json.h"
#include "base/system.h"
#include "catalog/period.h"
#include "catalog/retention.h"
#include "catalog/spec.h"
#include "lake/maintenance/masking.h"
#include "lake/read/access.h"
#include "lake/read/damage.h"

enum { MOST_ATTEMPTS = 50 };

typedef struct {
    needle_lake *lake;
    int64_t table_id;
    int64_t now_ms;
    bool dry;
    const needle__control *control;
    needle__expired *out;
} expiry;

static bool is_older(const expiry *e, const needle__part *part, int64_t keep_ms)
{
    return keep_ms > 0 && !part->null_times && part->min_ms <= part->max_ms &&
           part->max_ms < e->now_ms - keep_ms;
}

/* A part that cannot be searched is named and passed over. */
static needle_status hide_tenant(const expiry *e, const needle__pinned *pinned, needle__live_part *part,
                                 needle__bytes tenant, needle__masking *h, needle_error *err)
{
    needle_error problem;
    bool live;
    needle_status st = needle__masking_hide_rows(h, pinned, part, tenant, NULL, e->control, &problem);
    if (!needle__damage_is_possible(st))
        return st == NEEDLE_OK ? st : needle__fail(err, st, "%s", problem.message);
    NEEDLE__TRY(needle__damage_check_live(e->lake, &part->info, &live, e->control, err));
    needle__damage_advise(&problem, part->info.name);
    if (live)
        needle__control_log(e->control, NEEDLE_LOG_WARNING, "rows of table \"%s\" could not expire: %s",
                            pinned->table->name, problem.message);
    return NEEDLE_OK;
}

/* With no `periods`, hides what the table's own period does. */
static needle_status plan(const expiry *e, const needle__pinned *pinned, const needle__retention *periods,
                          needle__masking *h, needle_error *err)
{
    for (size_t i = 0, tenant = 0; i < pinned->part_count; i++) {
        const needle__part *part = &pinned->parts[i]->info;
        bool whole = is_older(e, part, pinned->table->retention_ms);
        while (periods && i == pinned->key_ends[tenant])
            tenant++;
        if (!periods && whole)
            NEEDLE__TRY(needle__masking_drop_part(h, part, err));
        if (!periods || whole || !is_older(e, part, periods[tenant].keep_ms))
            continue;
        NEEDLE__TRY(hide_tenant(e, pinned, pinned->parts[i], periods[tenant].packing_key, h, err));
    }
    return NEEDLE_OK;
}

static needle_status count_hidden(const expiry *e, const needle__pinned *pinned, const needle__masking *h,
                                  needle_error *err)
{
    needle__expired *out = e->out;
    out->parts += h->dropped_count;
    out->masked += h->mask_count;
    out->rows += h->rows;
    /* Parts were dropped in the order in which they are pinned. */
    for (size_t i = 0, k = 0; e->dry && out->would_drop && i < pinned->part_count && k < h->dropped_count;
         i++) {
        if (pinned->parts[i]->info.id != h->dropped[k])
            continue;
        NEEDLE__TRY(out->would_drop(out->context, &pinned->parts[i]->info, err));
        k++;
    }
    return NEEDLE_OK;
}

static needle_status expire(const expiry *e, const needle__retention *periods,
                            const needle__part_filter *filter, needle_error *err)
{
    needle_status st = NEEDLE_ECONFLICT;
    for (int attempt = 0; st == NEEDLE_ECONFLICT && attempt < MOST_ATTEMPTS; attempt++) {
        needle__pinned pinned;
        needle__masking h = {0};
        uint64_t seq;
        st = needle__lake_pin(e->lake, NULL, e->table_id, filter, &pinned, e->control, err);
        if (st == NEEDLE_OK)
            st = plan(e, &pinned, periods, &h, err);
        if (st == NEEDLE_OK && !e->dry && h.dropped_count + h.mask_count > 0)
            st = needle__masking_commit(
                &h, e->lake,
                (needle__commit){.kind = "retention", .table_id = e->table_id, .base_seq = pinned.seq}, &seq,
                e->control, err);
        if (st == NEEDLE_OK)
            st = count_hidden(e, &pinned, &h, err);
        needle__masking_release(&h);
        needle__pinned_release(&pinned);
    }
    return st == NEEDLE_ENOTFOUND ? NEEDLE_OK : st; /* dropped meanwhile */
}

/* Takes the namespaces' periods a page at a time. */
static needle_status expire_namespaces(const expiry *e, needle__arena *arena, needle_error *err)
{
    needle__records records = {e->lake->catalog, arena, e->control};
    for (const needle__bytes *after = NULL;;) {
        needle__retention *periods;
        size_t count;
        NEEDLE__TRY(needle__retention_list(records, e->table_id, after, &periods, &count, err));
        if (count == 0)
            return NEEDLE_OK;
        needle__bytes *keys = needle__arena_alloc(arena, count, sizeof *keys);
        if (!keys)
            return needle__no_memory(err);
        for (size_t i = 0; i < count; i++)
            keys[i] = periods[i].packing_key;
        NEEDLE__TRY(expire(e, periods,
                           &(needle__part_filter){.packing_keys = keys, .packing_key_count = count}, err));
        after = &keys[count - 1];
    }
}

needle_status needle__retention_apply(needle_lake *lake, const needle__table_set *tables, bool dry,
                                      needle__expired *out, const needle__control *control, needle_error *err)
{
    needle_status st = NEEDLE_OK;
    for (size_t i = 0; st == NEEDLE_OK && i < tables->count; i++) {
        expiry e = {lake, tables->ids[i], needle__wall_ms(), dry, control, out};
        needle__arena arena = {0};
        st = expire(&e, NULL, NULL, err);
        if (st == NEEDLE_OK)
            st = expire_namespaces(&e, &arena, err);
        needle__arena_release(&arena);
    }
    return st;
}

void needle__retention_report(const needle__expired *expired, needle__buf *out)
{
    needle__json_uint(out, "parts_expired", expired->parts);
    needle__json_uint(out, "parts_masked", expired->masked);
    needle__json_uint(out, "rows_expired", expired->rows);
}

needle_status needle_lake_expire(needle_lake *lake, const char *table, const needle_hooks *hooks,
                                 char **report, needle_error *err)
{
    needle__control control;
    needle__table_set tables;
    needle__expired expired = {0};
    needle__buf json = {0};
    NEEDLE__TRY(needle__upkeep_begin(lake, report, err));
    NEEDLE__TRY(needle__control_init(&control, hooks, 0, err));
    needle_status st = needle__table_set_find(lake, table, &tables, &control, err);
    if (st == NEEDLE_OK)
        st = needle__retention_apply(lake, &tables, false, &expired, &control, err);
    free(tables.ids);
    needle__json_open(&json, NULL, '{');
    needle__retention_report(&expired, &json);
    needle__json_close(&json, '}');
    return needle__upkeep_end(st, &json, report, err);
}

static needle_status read_period(const needle__table_def *table, const char *period, int64_t *ms,
                                 needle_error *err)
{
    json_t *text = period ? json_string_nocheck(period) : json_null();
    needle_status st = text ? needle__period_check(text, err) : needle__no_memory(err);
    if (st == NEEDLE_OK)
        st = needle__spec_duration(text, "a retention period", ms, err);
    json_decref(text);
    NEEDLE__TRY(st);
    if (*ms > 0 && table->partition_ms == 0)
        return needle__fail(err, NEEDLE_EINVAL,
                            "table \"%s\" has no time partition, so its rows cannot expire", table->name);
    if (table->retention_ms > 0 && *ms > table->retention_ms)
        return needle__fail(
            err, NEEDLE_EINVAL,
            "%s is longer than the retention of table \"%s\", which a namespace may only shorten", period,
            table->name);
    return NEEDLE_OK;
}

needle_status needle_namespace_set_retention(needle_lake *lake, const char *table, needle_text namespace_id,
                                             const char *period, needle_error *err)
{
    needle__arena arena = {0};
    needle__access access;
    NEEDLE__TRY(needle__upkeep_begin(lake, NULL, err));
    if (!namespace_id.data)
        return needle__fail(err, NEEDLE_EINVAL, "no namespace was named");
    needle_status st = needle__access_resolve(
        lake, &(needle__access_request){NULL, NEEDLE_ACTION_WRITE, table, namespace_id}, &arena, &access,
        NULL, err);
    needle__retention retention = {access.tenant, 0};
    if (st == NEEDLE_OK)
        st = read_period(access.pinned.table, period, &retention.keep_ms, err);
    if (st == NEEDLE_OK)
        st = needle__retention_set((needle__records){lake->catalog, &arena, NULL}, access.pinned.table->id,
                                   retention, err);
    needle__pinned_release(&access.pinned);
    needle__arena_release(&arena);
    return st;
}
