/* needle demo and demo-full. Each measures first and prints afterwards, so a failure leaves no half of a
 * report. */
#include <inttypes.h>
#include <string.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/report.h"
#include "support/text.h"
#include "support/trial.h"

enum { SHOWN_ROWS = 10 };

/* clang-format off */
#define DEMO_OPTIONS \
    {"key", CLI_TEXT, "K", "The user to look up (default user_0042)", .may_be_empty = true}, \
    {"keep", CLI_TEXT, "DIR", .help = "Work in this folder, and leave the lakes and indexes there"}, \
    CLI_OPTIONS_SAMPLE
/* clang-format on */

typedef struct {
    const char *mode;
    uint64_t rows, files, file_bytes, index_bytes, keys;
    cli_cost key;    /* of the chosen key */
    cli_cost median; /* over `sampled` keys */
    size_t sampled;
} result;

static const char *key_of(const cli_args *args)
{
    return cli_given(args, "key") ? cli_text(args, "key") : "user_0042";
}

static int measure(const cli_args *args, const cli_workspace *space, const char *mode, cli_trial *trial,
                   result *out)
{
    cli_sample sample = cli_sample_settings(args);
    int status = cli_trial_open(space, &sample, mode, trial);
    const cJSON *index = cli_json_member(trial->report, "index");
    *out = (result){.mode = mode,
                    .rows = cli_json_count(trial->report, "rows"),
                    .files = cli_json_count(trial->report, "files"),
                    .file_bytes = cli_json_count(trial->report, "bytes"),
                    .index_bytes = cli_json_count(index, "index_bytes"),
                    .keys = cli_json_count(index, "num_keys")};
    if (status == CLI_DONE)
        status = cli_trial_key(trial, key_of(args), &out->key);
    return status == CLI_DONE ? cli_trial_sample(trial, &out->sampled, &out->median) : status;
}

static void print_cost_json(const char *name, const cli_cost *cost)
{
    cli_printf(",\"%s\":{\"rows\":%" PRIu64 ",\"files_touched\":%" PRIu64 ",\"bytes_ranged\":%" PRIu64
               ",\"requests\":%" PRIu64 ",\"ms\":%.3f}",
               name, cost->rows, cost->files, cost->bytes, cost->requests, (double)cost->ns / 1e6);
}

static void print_result_json(const result *r)
{
    cli_printf("\"mode\":\"%s\",\"num_rows\":%" PRIu64 ",\"num_files\":%" PRIu64 ",\"num_keys\":%" PRIu64
               ",\"lake_bytes\":%" PRIu64 ",\"index_bytes\":%" PRIu64,
               r->mode, r->rows, r->files, r->keys, r->file_bytes, r->index_bytes);
    print_cost_json("lookup", &r->key);
    print_cost_json("median_lookup", &r->median);
}

static void print_key_json(const cli_args *args)
{
    cli_printf("{\"key\":");
    cli_print_json_string(key_of(args), strlen(key_of(args)));
}

static void print_cost(const cli_cost *cost)
{
    cli_printf("%" PRIu64 " rows from %" PRIu64 " files: %s in %" PRIu64 " reads, %.3f ms\n", cost->rows,
               cost->files, cli_format_size((double)cost->bytes).text, cost->requests,
               (double)cost->ns / 1e6);
}

static int print_rows(const cli_args *args, const cli_trial *trial)
{
    needle_text key = {key_of(args), strlen(key_of(args))};
    needle_query_options opts = {sizeof opts, .limit = SHOWN_ROWS};
    needle_output output = cli_output(args);
    needle_query *query;
    needle_error err;
    needle_status st = needle_index_lookup(trial->index, &key, 1, &opts, &query, &err);
    if (st == NEEDLE_OK)
        st = needle_query_write(query, &output, &err);
    needle_query_close(query);
    return cli_check(st, &err);
}

static int tell_demo(const cli_args *args, const cli_trial *trial, const result *r)
{
    cli_printf("Generated %" PRIu64 " listening events as %" PRIu64 " Parquet files (%s, %s).\n", r->rows,
               r->files, cli_format_size((double)r->file_bytes).text, r->mode);
    cli_printf("Indexed their %" PRIu64 " users by " CLI_SAMPLE_KEY " (%s).\n\n", r->keys,
               cli_format_size((double)r->index_bytes).text);
    cli_printf("Looking up ");
    cli_print_escaped(key_of(args), strlen(key_of(args)));
    cli_printf(" gave ");
    print_cost(&r->key);
    if (r->key.rows > SHOWN_ROWS)
        cli_printf("The first %d:\n", SHOWN_ROWS);
    int status = r->key.rows > 0 ? print_rows(args, trial) : CLI_DONE;
    if (status != CLI_DONE)
        return status;
    cli_printf("\nThe median of %zu other lookups, with no cache, gave ", r->sampled);
    print_cost(&r->median);
    cli_printf("\nOn your own files:\n"
               "  needle index --data DIR --index idx/ --key-column COLUMN\n"
               "  needle query KEY --index idx/\n");
    return CLI_DONE;
}

static int run_demo(const cli_args *args)
{
    cli_workspace space;
    cli_trial trial = {0};
    result r;
    int status = cli_workspace_open(cli_text(args, "keep"), &space);
    if (status == CLI_DONE)
        status = measure(args, &space, cli_given(args, "mode") ? cli_text(args, "mode") : "zstd-frames",
                         &trial, &r);
    if (status == CLI_DONE && args->json) {
        print_key_json(args);
        cli_printf(",");
        print_result_json(&r);
        cli_printf("}\n");
    } else if (status == CLI_DONE) {
        status = tell_demo(args, &trial, &r);
    }
    cli_trial_close(&trial);
    cli_workspace_close(&space);
    return status;
}

const cli_command cli_demo_command = {
    .name = "demo",
    .summary = "Generate a sample lake, index it, look a key up and time more",
    .usage = "[--key K] [OPTIONS]",
    .description = "Needs no file: it works in a temporary folder, which it removes.",
    .example = "needle demo --key user_0042",
    .options = (const cli_option[]){DEMO_OPTIONS, CLI_OPTION_MODE, {0}},
    .run = run_demo,
};

static void print_table(const cli_args *args, const result *results, size_t count)
{
    cli_printf("%" PRIu64 " listening events in %" PRIu64 " files. Lookups use no cache. The key is ",
               results[0].rows, results[0].files);
    cli_print_escaped(key_of(args), strlen(key_of(args)));
    cli_printf(", with %" PRIu64 " rows.\n\n", results[0].key.rows);
    cli_printf("%-16s %10s %10s   %-31s   %s\n", "", "", "", "that key", "the median key");
    cli_printf("%-16s %10s %10s", "mode", "file size", "index size");
    for (int of_median = 0; of_median < 2; of_median++)
        cli_printf("   %10s %9s %10s", "bytes read", "requests", "time");
    for (const result *r = results; r < results + count; r++) {
        cli_printf("\n%-16s %10s %10s", r->mode, cli_format_size((double)r->file_bytes).text,
                   cli_format_size((double)r->index_bytes).text);
        for (int of_median = 0; of_median < 2; of_median++) {
            const cli_cost *cost = of_median ? &r->median : &r->key;
            cli_printf("   %10" PRIu64 " %9" PRIu64 " %7.3f ms", cost->bytes, cost->requests,
                       (double)cost->ns / 1e6);
        }
    }
    cli_printf("\n\nplain is sorted, with ordinary large pages. interleaved stores every page twice.\n"
               "cogrouped and blob return one row for each file that holds the key.\n");
}

static int run_demo_full(const cli_args *args)
{
    static const char *const modes[] = {"plain",       "sorted",           "zstd-frames",
                                        "row-groups",  "one-page-per-key", "aligned",
                                        "interleaved", "cogrouped",        "blob"};
    enum { MODES = sizeof modes / sizeof *modes };
    result results[MODES];
    cli_workspace space;
    int status = cli_workspace_open(cli_text(args, "keep"), &space);
    for (size_t i = 0; i < MODES && status == CLI_DONE; i++) {
        cli_trial trial;
        status = measure(args, &space, modes[i], &trial, &results[i]);
        cli_trial_close(&trial);
    }
    cli_workspace_close(&space);
    if (status == CLI_DONE && !args->json)
        print_table(args, results, MODES);
    if (status != CLI_DONE || !args->json)
        return status;
    print_key_json(args);
    for (size_t i = 0; i < MODES; i++) {
        cli_printf("%s", i ? "},{" : ",\"modes\":[{");
        print_result_json(&results[i]);
    }
    cli_printf("}]}\n");
    return CLI_DONE;
}

const cli_command cli_demo_full_command = {
    .name = "demo-full",
    .summary = "Compare every layout on a sample lake",
    .usage = "[--key K] [OPTIONS]",
    .description =
        "Writes and indexes the same events in each mode, and shows the size of the files and what "
        "a lookup costs: bytes read, requests and time.",
    .example = "needle demo-full --key user_0042",
    .options = (const cli_option[]){DEMO_OPTIONS, {0}},
    .run = run_demo_full,
};
