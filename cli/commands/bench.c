/* needle bench: times lookups of keys drawn from the index. Each thread takes the next lookup from a shared
 * counter, and writes its latency to that lookup's own slot. */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include <needle/query.h>

#include "commands/commands.h"
#include "support/clock.h"
#include "support/keys.h"
#include "support/open.h"
#include "support/report.h"

enum { DEFAULT_QUERIES = 1000, MAX_QUERIES = 10 * 1000 * 1000, MAX_THREADS = 1024 };

typedef struct {
    needle_index *index;
    needle_query_options options;
    cli_keys keys;
    cJSON *sample; /* what `keys` point into, unless they came from a file */
    size_t queries;
    size_t threads;
    uint64_t *latency_ns;
    atomic_size_t next;
    atomic_uint_least64_t rows, files, bytes, requests;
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
    b->rows += cli_json_count(totals, "rows");
    b->files += cli_json_count(totals, "files_touched");
    b->bytes += cli_json_count(totals, "bytes_ranged");
    b->requests += cli_json_count(totals, "requests");
    cJSON_Delete(report);
    return NEEDLE_OK;
}

static needle_status time_lookup(bench *b, size_t number, needle_error *err)
{
    const needle_text *key = &b->keys.items[number % b->keys.count];
    needle_query *query;
    struct ArrowArray batch;
    uint64_t start = cli_now_ns();
    needle_status status = needle_index_lookup(b->index, key, 1, &b->options, &query, err);
    while (status == NEEDLE_OK && (status = needle_query_next(query, &batch, err)) == NEEDLE_OK &&
           batch.release)
        batch.release(&batch);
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

static int draw_keys(const cli_args *args, bench *b)
{
    needle_error err;
    char *text;
    if (needle_index_sample(b->index, b->queries, cli_number(args, "seed", 1), &text, &err))
        return cli_fail(&err);
    b->sample = cli_json_parse(text);
    needle_free(text);
    const cJSON *keys = cli_json_member(b->sample, "keys");
    b->keys.items = calloc((size_t)cJSON_GetArraySize(keys) + 1, sizeof *b->keys.items);
    if (!keys || !b->keys.items)
        return cli_out_of_memory();
    for (const cJSON *key = keys->child; key; key = key->next)
        b->keys.items[b->keys.count++] = cli_json_text(key);
    if (b->keys.count == 0)
        return cli_failf(NEEDLE_ENOTFOUND, "the index %s holds no keys to look up", cli_text(args, "index"));
    return CLI_DONE;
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

static int show_results(const cli_args *args, bench *b, double seconds)
{
    char report[1024];
    double queries = (double)b->queries, total_ms = 0;
    qsort(b->latency_ns, b->queries, sizeof *b->latency_ns, compare_latencies);
    for (size_t i = 0; i < b->queries; i++)
        total_ms += (double)b->latency_ns[i] / 1e6;
    snprintf(
        report, sizeof report,
        "{\"queries\":%zu,\"keys\":%zu,\"concurrency\":%zu,\"seconds\":%.3f,\"queries_per_second\":%.1f,"
        "\"latency_ms\":{\"mean\":%.3f,\"p50\":%.3f,\"p90\":%.3f,\"p95\":%.3f,\"p99\":%.3f,\"max\":%.3f},"
        "\"per_query\":{\"rows\":%.1f,\"files_touched\":%.1f,\"bytes_ranged\":%.0f,\"requests\":%.1f},"
        "\"totals\":{\"rows\":%" PRIu64 ",\"files_touched\":%" PRIu64 ",\"bytes_ranged\":%" PRIu64
        ",\"requests\":%" PRIu64 "}}",
        b->queries, b->keys.count < b->queries ? b->keys.count : b->queries, b->threads, seconds,
        queries / seconds, total_ms / queries, percentile_ms(b, 50), percentile_ms(b, 90),
        percentile_ms(b, 95), percentile_ms(b, 99), percentile_ms(b, 100), (double)b->rows / queries,
        (double)b->files / queries, (double)b->bytes / queries, (double)b->requests / queries,
        (uint64_t)b->rows, (uint64_t)b->files, (uint64_t)b->bytes, (uint64_t)b->requests);
    return cli_show(args, report, cli_show_fields);
}

static int measure(const cli_args *args, bench *b)
{
    cli_list columns = cli_values(args, "columns");
    b->options = (needle_query_options){.struct_size = sizeof b->options,
                                        .columns = columns.items,
                                        .column_count = columns.count,
                                        .hooks = cli_hooks()};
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
    int status = cli_open_index(args, &b.index);
    if (status == CLI_DONE)
        status = cli_given(args, "keys-file") ? cli_keys_gather(args, args->operands, "a key", &b.keys)
                                              : draw_keys(args, &b);
    if (status == CLI_DONE)
        status = measure(args, &b);
    free(b.latency_ns);
    cli_keys_release(&b.keys);
    cJSON_Delete(b.sample);
    needle_index_close(b.index);
    return status;
}

const cli_command cli_bench_command = {
    .name = "bench",
    .summary = "Time lookups on an index",
    .usage = "--index ROOT [OPTIONS]",
    .description = "Draws keys about uniformly from the index and looks each up once, as far as its rows in "
                   "Arrow form. Keys repeat only if there are fewer of them than lookups. Reports latency, "
                   "throughput, and the bytes and requests that the lake served.",
    .example = "needle bench --index idx/ --queries 2000 --concurrency 4 --cache-mb 0",
    .options =
        (const cli_option[]){
            CLI_OPTION_INDEX,
            {"queries", CLI_NUMBER, "N", "Lookups to make (default 1000)", .min = 1, .max = MAX_QUERIES},
            {"concurrency", CLI_NUMBER, "N", "Lookups in flight at once (default 1)", .min = 1,
             .max = MAX_THREADS},
            {"seed", CLI_NUMBER, "N", .help = "Another seed draws other keys (default 1)"},
            CLI_OPTION_KEYS_FILE,
            CLI_OPTION_COLUMNS,
            CLI_OPTIONS_OPEN,
            {0},
        },
    .run = run_bench,
};
