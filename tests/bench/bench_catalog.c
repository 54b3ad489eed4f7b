/* The catalog's side of bench_catalog.py. It works on the table "t" of a lake, with parts that have a true
 * summary of ten tenants and no objects.
 *
 *     bench_catalog commit LAKE COMMITS THREADS    prints commits a second, each an intent and one part
 *     bench_catalog fill LAKE PARTS
 *     bench_catalog plan LAKE PARTS PLANS          prints the first plan's time and the median, in us */
#include <inttypes.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/system.h"
#include "catalog/commit_id.h"
#include "catalog/fence.h"
#include "catalog/intents.h"
#include "catalog/transaction.h"
#include "lake/state/lake.h"
#include "lake/state/part_stats.h"
#include "lake/state/pin.h"

enum { TENANTS = 10, BATCH = 1000 };

typedef struct {
    needle_lake *lake;
    needle__pinned pinned;
    needle__part parts[BATCH];
    size_t count;
} bench;

/* Part `number` of `total` has tenants from all over the range, as a part that was just ingested does. */
static needle_status make_part(const bench *b, size_t number, size_t total, needle__arena *arena,
                               needle__part *part, needle_error *err)
{
    const needle__field *fields = b->pinned.table->stored.children;
    int64_t tenants[TENANTS], times[TENANTS] = {0};
    char name[NEEDLE__COMMIT_ID_SIZE];
    for (size_t i = 0; i < TENANTS; i++)
        tenants[i] = (int64_t)(i * total + number);
    needle__column packing = {.field = &fields[0], .length = TENANTS, .data.data = (uint8_t *)tenants},
                   time = {.field = &fields[1], .length = TENANTS, .data.data = (uint8_t *)times};
    needle__part_stats summary = {0};
    NEEDLE__TRY(needle__commit_id_make(name, err));
    *part = (needle__part){.table_id = b->pinned.table->id, .name = needle__arena_text(arena, name)};
    needle_status st =
        part->name ? needle__part_stats_add(&summary, &packing, NULL, &time, err) : needle__no_memory(err);
    if (st == NEEDLE_OK)
        st = needle__part_stats_finish(&summary, arena, part, err);
    needle__part_stats_release(&summary);
    return st;
}

static needle_status add_parts(const bench *b, const needle__part *parts, size_t count, needle_error *err)
{
    needle__commit commit = {
        .kind = "ingest", .table_id = b->pinned.table->id, .added = parts, .added_count = count};
    needle__commit_result result;
    return needle__catalog_commit(b->lake->catalog, &commit, &result, NULL, err);
}

static needle_status commit_one(void *context, size_t task, size_t worker, needle_error *err)
{
    const bench *b = context;
    needle__arena arena = {0};
    needle__part part;
    (void)worker;
    needle_status st = make_part(b, task, BATCH, &arena, &part, err);
    if (st == NEEDLE_OK)
        st = needle__intent_record(b->lake->catalog, &(needle__intent){part.name, part.table_id, 0, "bench"},
                                   NULL, err);
    if (st == NEEDLE_OK)
        st = add_parts(b, &part, 1, err);
    needle__arena_release(&arena);
    return st;
}

static needle_status time_commits(bench *b, size_t commits, size_t threads, needle_error *err)
{
    uint64_t start = needle__monotonic_ns();
    NEEDLE__TRY(needle__parallel(commits, threads, commit_one, b, err));
    printf("%.1f\n", (double)commits * 1e9 / (double)(needle__monotonic_ns() - start));
    return NEEDLE_OK;
}

static needle_status intend_all(void *context, needle__db *db, needle_error *err)
{
    const bench *b = context;
    for (size_t i = 0; i < b->count; i++)
        NEEDLE__TRY(needle__db_exec(db, err, "INSERT INTO needle_intents VALUES ($1, 0, 0, 0, 0, '')",
                                    needle__db_text(b->parts[i].name)));
    return NEEDLE_OK;
}

static needle_status fill(bench *b, size_t total, needle_error *err)
{
    needle_status st = NEEDLE_OK;
    for (size_t first = 0; st == NEEDLE_OK && first < total; first += BATCH) {
        needle__arena arena = {0};
        b->count = NEEDLE__MIN(total - first, BATCH);
        for (size_t i = 0; st == NEEDLE_OK && i < b->count; i++)
            st = make_part(b, first + i, total, &arena, &b->parts[i], err);
        if (st == NEEDLE_OK)
            st = needle__fence_write(b->lake->catalog, intend_all, b, NULL, err);
        if (st == NEEDLE_OK)
            st = add_parts(b, b->parts, b->count, err);
        needle__arena_release(&arena);
    }
    return st;
}

/* The tenant's part is found, and then ruled out by its times: all of planning, up to opening an object. */
static needle_status plan(needle_lake *lake, uint64_t tenant, uint64_t *ns, needle_error *err)
{
    char text[24];
    needle_query_options options = {.struct_size = sizeof options, .table = "t", .since = "1"};
    needle_text key = {text, (size_t)snprintf(text, sizeof text, "%" PRIu64, tenant)};
    needle_query *query;
    uint64_t start = needle__monotonic_ns();
    needle_status st = needle_lake_lookup(lake, &key, 1, &options, &query, err);
    needle_query_close(query);
    *ns = needle__monotonic_ns() - start;
    return st;
}

static int compare_times(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static needle_status time_plans(needle_lake *lake, size_t parts, size_t plans, needle_error *err)
{
    uint64_t *times = needle__calloc(plans, sizeof *times);
    needle_status st = times ? needle__random(times, plans * sizeof *times, err) : needle__no_memory(err);
    for (size_t i = 0; st == NEEDLE_OK && i < plans; i++)
        st = plan(lake, times[i] % (parts * TENANTS), &times[i], err);
    if (st == NEEDLE_OK) {
        uint64_t first = times[0];
        qsort(times, plans, sizeof *times, compare_times);
        uint64_t median = times[plans / 2];
        printf("%.3f %.3f\n", (double)first / 1e3, (double)median / 1e3);
    }
    free(times);
    return st;
}

static needle_status run(bench *b, char **words, size_t count, size_t more, needle_error *err)
{
    NEEDLE__TRY(needle_lake_open(words[1], NULL, &b->lake, err));
    if (strcmp(words[0], "plan") == 0)
        return time_plans(b->lake, count, more, err);
    NEEDLE__TRY(
        needle__lake_pin(b->lake, "t", 0, &(needle__part_filter){.no_parts = true}, &b->pinned, NULL, err));
    return strcmp(words[0], "fill") == 0 ? fill(b, count, err) : time_commits(b, count, more, err);
}

int main(int argc, char **argv)
{
    static bench b;
    needle_error err = {NEEDLE_EINVAL, "usage: bench_catalog commit|fill|plan LAKE N [N]"};
    size_t count = argc > 3 ? strtoul(argv[3], NULL, 10) : 0,
           more = argc > 4 ? strtoul(argv[4], NULL, 10) : 1;
    needle_status st = count > 0 && more > 0 ? run(&b, argv + 1, count, more, &err) : NEEDLE_EINVAL;
    needle__pinned_release(&b.pinned);
    needle_lake_close(b.lake);
    if (st != NEEDLE_OK)
        (void)fprintf(stderr, "%s\n", err.message);
    return st != NEEDLE_OK;
}
