/* The commands for the upkeep of managed tables: erase, retention and gc. */
#include <needle/upkeep.h>
#include <string.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/lake.h"
#include "support/report.h"

static void show_pending(const cJSON *report)
{
    if (cJSON_GetArraySize(cli_json_member(report, "erasures")) == 0)
        cli_printf("No erasure is pending.\n");
    else
        cli_show_fields(report);
}

static void show_receipt(const cJSON *report)
{
    const cJSON *warning;
    cJSON *fields = cJSON_Duplicate(report, true);
    cJSON_DeleteItemFromObjectCaseSensitive(fields, "warnings");
    cli_show_fields(fields ? fields : report);
    cJSON_Delete(fields);
    cJSON_ArrayForEach(warning, cli_json_member(report, "warnings"))
        cli_printf("\n%s\n", cli_json_text(warning).data);
}

static int erase(const cli_args *args, needle_lake *lake)
{
    const char *key = cli_text(args, "key");
    needle_erase_options options = {.struct_size = sizeof options,
                                    .table = cli_text(args, "table"),
                                    .namespace_id = cli_namespace(args),
                                    .key = {key, key ? strlen(key) : 0},
                                    .hooks = cli_hooks()};
    needle_error err;
    char *report;
    needle_status st = options.table && !cli_given(args, "status")
                           ? needle_lake_erase(lake, &options, &report, &err)
                           : needle_lake_receipt(lake, cli_number(args, "status", 0), &report, &err);
    if (st != NEEDLE_OK)
        return cli_fail(&err);
    int status = cli_show(args, report, cli_given(args, "pending") ? show_pending : show_receipt);
    needle_free(report);
    return status;
}

static int run_erase(const cli_args *args)
{
    bool asking = cli_given(args, "status") || cli_given(args, "pending");
    bool named = cli_given(args, "namespace") || cli_given(args, "key");
    if (asking &&
        (named || (cli_given(args, "pending") && (cli_given(args, "status") || cli_given(args, "table")))))
        return cli_usage("--status and --pending only report, and take no namespace or key");
    if (!asking && !cli_given(args, "table"))
        return cli_usage("--table NAME is required");
    if (!asking && !named)
        return cli_usage("say what to erase, with --namespace, --key or both");
    return cli_with_lake(args, erase);
}

const cli_command cli_erase_command = {
    .name = "erase",
    .summary = "Destroy a namespace's or a key's rows in a managed table",
    .usage = "--lake L --table NAME [--namespace N] [--key K]\n"
             "--lake L --status ID\n"
             "--lake L --pending",
    .description = "No reader sees the rows from the moment this succeeds. 'needle compact --lake' then "
                   "rewrites the files that held them, and "
                   "'needle gc' deletes the old ones. The receipt says how far that has come. Rows that are "
                   "ingested later are new data.",
    .example = "needle erase --lake lake/ --table events --namespace acme --key user_42\n"
               "needle erase --lake lake/ --status 17",
    .options =
        (const cli_option[]){
            CLI_OPTION_LAKE,
            {"table", CLI_TEXT, "NAME", .help = "The table"},
            CLI_OPTION_NAMESPACE,
            {"key", CLI_TEXT, "K", "Only this lookup key", .may_be_empty = true},
            {"status", CLI_NUMBER, "ID", "Show the receipt of an erasure", .min = 1},
            {"pending", CLI_FLAG, .help = "Show the receipts of all that are not yet destroyed"},
            {0},
        },
    .run = run_erase,
};

static int retain(const cli_args *args, needle_lake *lake)
{
    const char *table = cli_text(args, "table"), *period = cli_text(args, "keep");
    needle_error err;
    char *report = NULL;
    needle_status st =
        period ? needle_namespace_set_retention(lake, table, cli_namespace(args), period, &err) : NEEDLE_OK;
    if (st == NEEDLE_OK)
        st = needle_lake_expire(lake, table, cli_hooks(), &report, &err);
    return cli_report(args, st, report, &err);
}

static int run_retention(const cli_args *args)
{
    bool setting = cli_given(args, "keep");
    if (setting != cli_given(args, "namespace") || (setting && !cli_given(args, "table")))
        return cli_usage(
            "--table, --namespace and --keep go together; 'needle table alter' sets a table's own period");
    return cli_with_lake(args, retain);
}

const cli_command cli_retention_command = {
    .name = "retention",
    .summary = "Expire old rows now, or shorten a namespace's retention",
    .usage = "--lake L [--table NAME]\n"
             "--lake L --table NAME --namespace N --keep PERIOD",
    .description = "'needle compact --lake' and 'needle gc' apply retention too.",
    .example = "needle retention --lake lake/ --table events --namespace acme --keep 30d",
    .options =
        (const cli_option[]){
            CLI_OPTION_LAKE,
            {"table", CLI_TEXT, "NAME", .help = "Only this table"},
            CLI_OPTION_NAMESPACE,
            {"keep", CLI_TEXT, "PERIOD",
             .help = "Such as 30d, 12h or 45min; none gives the namespace its table's period"},
            {0},
        },
    .run = run_retention,
};

static int collect_garbage(const cli_args *args, needle_lake *lake)
{
    needle_gc_options options = {
        .struct_size = sizeof options,
        .hooks = cli_hooks(),
        .flags = (cli_number(args, "grace", 1) == 0 ? NEEDLE_GC_NO_GRACE : 0) |
                 (cli_given(args, "reconcile") ? NEEDLE_GC_RECONCILE : 0) |
                 (cli_given(args, "dry-run") ? NEEDLE_GC_DRY_RUN : 0),
        .grace_seconds = cli_number(args, "grace", 0),
        .upload_seconds = cli_number(args, "upload-timeout", 0),
        .cursor_seconds = cli_number(args, "cursor-timeout", 0),
    };
    needle_error err;
    char *report;
    needle_status st = needle_lake_gc(lake, &options, &report, &err);
    return cli_report(args, st, report, &err);
}

static int run_gc(const cli_args *args)
{
    return cli_with_lake(args, collect_garbage);
}

const cli_command cli_gc_command = {
    .name = "gc",
    .summary = "Delete a lake's replaced parts and abandoned uploads",
    .usage = "--lake L [--grace SECONDS] [--reconcile] [--dry-run]",
    .description = "It applies retention first, and deletes no part whose removal a cursor has yet to read.",
    .example = "needle gc --lake lake/ --dry-run",
    .options =
        (const cli_option[]){
            CLI_OPTION_LAKE,
            {"grace", CLI_NUMBER, "SECONDS",
             .help = "Keep a removed part this long, for queries in flight (default 900)"},
            {"reconcile", CLI_FLAG,
             .help = "Also list the store, and delete parts that the catalog does not know"},
            {"dry-run", CLI_FLAG, .help = "Show what would go, and change nothing"},
            {"upload-timeout", CLI_NUMBER, "SECONDS",
             "Give up a silent writer that may be alive after this (default 3600)", .min = 1},
            {"cursor-timeout", CLI_NUMBER, "SECONDS", "Drop a cursor that stalls this long (default 604800)",
             .min = 1},
            {0},
        },
    .run = run_gc,
};
