/* needle advise: prints the library's forecast of what lookups cost on an object store. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <needle/advise.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/lookup.h"
#include "support/report.h"
#include "support/text.h"

/* Reads a decimal number as the library takes it, for which 0 is the default and -1 is nothing. */
static int read_figure(const cli_args *args, const char *name, double *out)
{
    const char *text = cli_text(args, name);
    if (!text)
        return CLI_DONE;
    char *end;
    const char *digits = text + (*text == '$');
    double value = strtod(digits, &end);
    if (end == digits || *end != '\0' || !isfinite(value) || value < 0)
        return cli_usage("--%s takes a number that is not negative, such as 0.25, and not \"%s\"", name,
                         text);
    *out = value > 0 ? value : -1;
    return CLI_DONE;
}

static int read_figures(const cli_args *args, needle_advise_options *opts)
{
    const char *names[] = {"rate", "get-price", "storage-price", "kv-read-price", "kv-storage-price"};
    double *figures[] = {&opts->rate, &opts->get_price, &opts->storage_price, &opts->kv_read_price,
                         &opts->kv_storage_price};
    int status = CLI_DONE;
    for (size_t i = 0; status == CLI_DONE && i < sizeof names / sizeof *names; i++)
        status = read_figure(args, names[i], figures[i]);
    return status;
}

static double number(const cJSON *object, const char *name)
{
    return strtod(cli_json_text(cli_json_member(object, name)).data, NULL);
}

static const char *text_of(const cJSON *object, const char *name)
{
    return cli_json_text(cli_json_member(object, name)).data;
}

static void show_line(const cJSON *text)
{
    cli_print_escaped(cli_json_text(text).data, cli_json_text(text).size);
    cli_printf("\n");
}

static void show_choices(const cJSON *report)
{
    static const char *const labels[] = {"As it is", "Included columns", "Prepared", "Key-value copy"};
    cli_printf("%-18s %9s %11s %14s %14s\n", "Choice", "Requests", "Bytes", "Extra storage", "Monthly cost");
    const cJSON *choice = cli_json_member(report, "choices")->child;
    for (size_t i = 0; choice && i < sizeof labels / sizeof *labels; i++, choice = choice->next) {
        cli_printf("%-18s ", labels[i]);
        if (cli_json_member(choice, "unavailable")) {
            cli_printf("no forecast: ");
            show_line(cli_json_member(choice, "unavailable"));
            continue;
        }
        char cost[48];
        snprintf(cost, sizeof cost, "$%.2f", number(choice, "monthly_cost"));
        cli_printf("%9.1f %11s %14s %14s\n", number(choice, "requests"),
                   cli_format_size(number(choice, "bytes")).text,
                   cli_format_size(number(choice, "extra_storage_bytes")).text, cost);
    }
}

static void show_advice(const cJSON *report)
{
    const cJSON *prices = cli_json_member(report, "prices");
    cli_show_count("The mean uncached lookup on an object store, from ", report, "keys", "key");
    cli_printf(", at %.10g lookups a second:\n\n", number(report, "rate"));
    show_choices(report);
    cli_printf("\nThe store charges $%g a million GETs and $%g a GB-month.\n"
               "The key-value store charges $%g a million reads of 4 kB and $%g a GB-month.\n"
               "The default prices are those of S3 and DynamoDB as of %s.\n\n",
               number(prices, "get_price"), number(prices, "storage_price"), number(prices, "kv_read_price"),
               number(prices, "kv_storage_price"), text_of(prices, "defaults_as_of"));
    for (const cJSON *note = cli_json_member(report, "notes")->child; note; note = note->next)
        show_line(note);
    if (cJSON_IsTrue(cli_json_member(report, "key_value_is_cheaper")))
        cli_printf("At this rate the key-value store is cheaper than any choice of Needle's.\n");
    const char *best = text_of(report, "recommended");
    if (strcmp(best, "as-is") == 0)
        cli_printf("With Needle, the lake costs least as it is. To look a key up, run:\n");
    else if (strcmp(best, "included") == 0)
        cli_printf("With Needle, included columns cost least. To add them, run:\n");
    else
        cli_printf("With Needle, a prepared lake costs least. To write and index it, run:\n");
    cli_printf("\n%s\n", text_of(report, "command")); /* the library has quoted it, control characters too */
}

static int advise(const cli_args *args, needle_index *index, const cli_keys *keys,
                  const needle_advise_options *opts)
{
    needle_query_options query = cli_lookup_options(args);
    needle_error err;
    char *report;
    if (needle_index_advise(index, keys->items, keys->count, &query, opts, &report, &err) != NEEDLE_OK)
        return cli_fail(&err);
    int status = cli_show(args, report, show_advice);
    needle_free(report);
    return status;
}

static int run_advise(const cli_args *args)
{
    if (!cli_given(args, "index"))
        return cli_usage("--index is required; a managed table on a store has the layout row-groups already");
    needle_advise_options opts = {.struct_size = sizeof opts, .temp_dir = cli_text(args, "temp-dir")};
    cli_keys keys = {0};
    cli_source source = {0};
    int status = read_figures(args, &opts);
    if (status == CLI_DONE && (args->operands.count > 0 || cli_given(args, "keys-file")))
        status = cli_lookup_keys(args, &keys);
    if (status == CLI_DONE)
        status = cli_source_open(args, false, false, &source);
    if (status == CLI_DONE)
        status = advise(args, source.index, &keys, &opts);
    cli_source_close(&source);
    cli_keys_release(&keys);
    return status;
}

const cli_command cli_advise_command = {
    .name = "advise",
    .summary = "Forecast what lookups cost on an object store, and how to pay less",
    .usage = "--index ROOT [--rate N] [KEY...] [OPTIONS]",
    .description =
        "Takes the options of query, and compares the lake as it is, with included columns, and prepared, "
        "with "
        "a copy in a key-value store. It draws 1,000 keys from the index, unless you give keys. It changes "
        "nothing, and ends with the command to run. A local lake is forecast as if it lay on a store.\n\n"
        "Prices are in dollars. The defaults are those of S3 and DynamoDB in January 2027.",
    .example = "needle advise --index idx/ --columns timestamp,track_uri --rate 50",
    .operand = "KEY",
    .max_operands = SIZE_MAX,
    .options =
        (const cli_option[]){
            CLI_OPTIONS_LOOKUP,
            {"rate", CLI_TEXT, "N", .help = "Lookups a second (default 100)"},
            {"get-price", CLI_TEXT, "P", .help = "Of a million GETs (default 0.40)"},
            {"storage-price", CLI_TEXT, "P", .help = "Of a GB for a month (default 0.023)"},
            {"kv-read-price", CLI_TEXT, "P", .help = "Of a million key-value reads of 4 kB (default 0.125)"},
            {"kv-storage-price", CLI_TEXT, "P",
             .help = "Of a GB for a month in the key-value store (default 0.25)"},
            {"temp-dir", CLI_TEXT, "DIR", .help = "Where a sample is rewritten (default: TMPDIR)"},
            {0},
        },
    .run = run_advise,
};
