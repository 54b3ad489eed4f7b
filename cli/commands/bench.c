/* needle bench: times lookups, one key at a time. Each thread takes the next lookup from a shared
 * counter, and writes its latency to that lookup's own slot. */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <needle/query.h>

#include "base/json.h"
#include "commands/commands.h"
#include "support/clock.h"
#include "support/draw_keys.h"
#include "support/report.h"

enum { DEFAULT_QUERIES = 1000, MAX_QUERIES = 10 * 1000 * 1000, MAX_THREADS = 1024 };

/* The members of a lookup's `totals` that are added up, and the decimals with which their means are shown. */
static const struct {
    const char *name;
    int decimals;
} TOTALS[] = {{"rows", 1},       {"files_touched", 1},  {"bytes_ranged", 0},
              {"requests", 1},   {"index_bytes", 0},    {"index_requests", 1},
              {"cache_hits", 1}, {"row_cache_hits", 1}, {"row_cache_misses", 1}};

enum { TOTAL_COUNT = sizeof TOTALS / sizeof TOTALS[0] };

typedef struct {
    cli_source source;
    needle_query_options options;
    const needle_text *keys;
    const char *const *untils; /* NULL, or a time for each key */
    size_t key_count;          /* 0 for a range */
    size_t queries;
    size_t threads;
    uint64_t *latency_ns;
    atomic_size_t next;
    atomic_uint_least64_t totals[TOTAL_COUNT];
    atomic_bool failed;
    needle_error error; /* written by the thread that set `failed` */
} bench;

static void fail_once(bench *b, const needle_error *err)
{
    if (!atomic_exchange(&b->failed, true))
        b->error = *err;
}

static needle_status add_totals(bench *b, needle_query *query, needle_error *err)
{
    char *text;
    needle_status status = needle_query_report(query, &text, err);
    if (status != NEEDLE_OK)
        return status;
    cJSON *report = cli_json_parse(text);
    needle_free(text);
    if (!report) {
        *err = (needle_error){NEEDLE_ENOMEM, "out of memory"};
        return err->status;
    }
    const cJSON *totals = cli_json_member(report, "totals");
    for (size_t i = 0; i < TOTAL_COUNT; i++)
        b->totals[i] += cli_json_count(totals, TOTALS[i].name);
    cJSON_Delete(report);
    return NEEDLE_OK;
}

static needle_status read_answer(const bench *b, needle_query *query, needle_error *err)
{
    if (b->options.flags & NEEDLE_QUERY_COVERING_ONLY) {
        struct ArrowArrayStream values;
        NEEDLE__TRY(needle_query_covering(query, &values, err));
        values.release(&values);
        return NEEDLE_OK;
    }
    for (struct ArrowArray batch;; batch.release(&batch)) {
        NEEDLE__TRY(needle_query_next(query, &batch, err));
        if (!batch.release)
            return NEEDLE_OK;
    }
}

static needle_status time_lookup(bench *b, size_t number, needle_error *err)
{
    const needle_text *key = b->key_count > 0 ? &b->keys[number % b->key_count] : NULL;
    needle_query *query;
    uint64_t start = cli_now_ns();
    needle_query_options options = b->options;
    if (key && b->untils)
        options.untils = &b->untils[key - b->keys];
    needle_status status = cli_source_lookup(&b->source, key, key != NULL, &options, &query, err);
    if (status == NEEDLE_OK)
        status = read_answer(b, query, err);
    b->latency_ns[number] = cli_now_ns() - start;
    if (status == NEEDLE_OK)
        status = add_totals(b, query, err);
    needle_query_close(query);
    return status;
}

static void *work(void *context)
{
    bench *b = context;
    needle_error err;
    for (size_t number; !b->failed && (number = b->next++) < b->queries;) {
        if (cli_interrupted())
            fail_once(b, &(needle_error){NEEDLE_ECANCELLED, "interrupted"});
        else if (time_lookup(b, number, &err) != NEEDLE_OK)
            fail_once(b, &err);
        else if (b->options.hooks->progress)
            b->options.hooks->progress(NULL, "lookups", number + 1, b->queries);
    }
    return NULL;
}

static int run_threads(bench *b)
{
    pthread_t threads[MAX_THREADS];
    size_t started = 0;
    while (started + 1 < b->threads && !b->failed) {
        if (pthread_create(&threads[started], NULL, work, b) == 0)
            started++;
        else
            fail_once(b,
                      &(needle_error){NEEDLE_ELIMIT, "cannot start that many threads; lower --concurrency"});
    }
    work(b);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    return b->failed ? cli_fail(&b->error) : CLI_DONE;
}

static int compare_latencies(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* By nearest rank, in sorted latencies. */
static double percentile_ms(const bench *b, size_t percent)
{
    size_t rank = (b->queries * percent + 99) / 100;
    return (double)b->latency_ns[rank - 1] / 1e6;
}

static void write_totals(const bench *b, const char *name, bool as_means, needle__buf *out)
{
    needle__json_open(out, name, '{');
    for (size_t i = 0; i < TOTAL_COUNT; i++) {
        needle__json_next(out, TOTALS[i].name);
        if (as_means)
            needle__buf_printf(out, "%.*f", TOTALS[i].decimals, (double)b->totals[i] / (double)b->queries);
        else
            needle__buf_printf(out, "%" PRIu64, (uint64_t)b->totals[i]);
    }
    needle__json_close(out, '}');
}

static int show_results(const cli_args *args, bench *b, double seconds)
{
    needle__buf report = {0};
    double queries = (double)b->queries, total_ms = 0;
    qsort(b->latency_ns, b->queries, sizeof *b->latency_ns, compare_latencies);
    for (size_t i = 0; i < b->queries; i++)
        total_ms += (double)b->latency_ns[i] / 1e6;
    needle__buf_printf(
        &report,
        "{\"queries\":%zu,\"keys\":%zu,\"concurrency\":%zu,\"seconds\":%.3f,\"queries_per_second\":%.1f,"
        "\"latency_ms\":{\"mean\":%.3f,\"p50\":%.3f,\"p90\":%.3f,\"p95\":%.3f,\"p99\":%.3f,\"max\":%.3f}",
        b->queries, b->key_count < b->queries ? b->key_count : b->queries, b->threads, seconds,
        queries / seconds, total_ms / queries, percentile_ms(b, 50), percentile_ms(b, 90),
        percentile_ms(b, 95), percentile_ms(b, 99), percentile_ms(b, 100));
    write_totals(b, "per_query", true, &report);
    write_totals(b, "totals", false, &report);
    needle__json_close(&report, '}');
    const char *text = needle__buf_string(&report);
    int status = report.failed ? cli_out_of_memory() : cli_show(args, text, cli_show_fields);
    needle__buf_release(&report);
    return status;
}

static int measure(const cli_args *args, bench *b)
{
    b->options = cli_lookup_options(args);
    if (!(b->options.flags & NEEDLE_QUERY_COVERING_ONLY))
        b->options.flags |= NEEDLE_QUERY_NO_FILE_LISTS; /* only the report's totals are read */
    if (!(b->latency_ns = calloc(b->queries, sizeof *b->latency_ns)))
        return cli_out_of_memory();
    uint64_t start = cli_now_ns();
    int status = run_threads(b);
    return status == CLI_DONE ? show_results(args, b, (double)(cli_now_ns() - start + 1) / 1e9) : status;
}

static int run_bench(const cli_args *args)
{
    bench b = {.queries = cli_number(args, "queries", DEFAULT_QUERIES),
               .threads = cli_number(args, "concurrency", 1)};
    bool draws = args->operands.count == 0 && !cli_given(args, "keys-file") && !cli_lookup_is_range(args) &&
                 !cli_given(args, "until-per-key");
    cli_keys given = {0};
    cli_drawn_keys drawn = {0};
    bool managed;

    int status = cli_choose_lake(args, &managed);
    if (status == CLI_DONE && !draws)
        status = cli_lookup_keys(args, &given);
    /* Drawing may read rows, so it has a handle of its own, and leaves nothing in the cache that is timed. */
    if (status == CLI_DONE && draws) {
        cli_source source = {0};
        status = cli_source_open(args, managed, false, &source);
        if (status == CLI_DONE)
            status = cli_draw_keys(args, &source, b.queries, &drawn);
        cli_source_close(&source);
    }
    if (status == CLI_DONE)
        status = cli_source_open(args, managed, true, &b.source);
    b.untils = given.untils;
    b.keys = draws ? drawn.items : given.items;
    b.key_count = draws ? drawn.count : given.count;
    if (status == CLI_DONE)
        status = measure(args, &b);
    free(b.latency_ns);
    cli_keys_release(&given);
    cli_drawn_keys_release(&drawn);
    cli_source_close(&b.source);
    return status;
}

const cli_command cli_bench_command = {
    .name = "bench",
    .summary = "Time lookups on an index or a managed table",
    .usage = "[KEY...] --index ROOT [OPTIONS]\n"
             "[KEY...] --lake L --table NAME [--namespace N] [OPTIONS]",
    .description = "Takes the options of 'needle query'. Looks up one key at a time, as far as its rows in "
                   "Arrow form. Without a KEY or --keys-file it draws keys about uniformly. Keys repeat only "
                   "if there are fewer of them than lookups. Reports latency, throughput, and the bytes, "
                   "requests and cache hits of a lookup.",
    .example = "needle bench --index idx/ --queries 2000 --concurrency 4 --cache-mb 0\n"
               "needle bench --index idx/ --order desc --limit 20 --columns timestamp,track_uri",
    .options =
        (const cli_option[]){
            {"queries", CLI_NUMBER, "N", "Lookups to make (default 1000)", .min = 1, .max = MAX_QUERIES},
            {"concurrency", CLI_NUMBER, "N", "Lookups in flight at once (default 1)", .min = 1,
             .max = MAX_THREADS},
            {"seed", CLI_NUMBER, "N", .help = "Another seed draws other keys (default 1)"},
            CLI_OPTIONS_LOOKUP,
            {0},
        },
    .operand = "KEY",
    .max_operands = SIZE_MAX,
    .run = run_bench,
};
