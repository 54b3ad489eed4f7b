/* The commands that make a lake and define its tables: init and table. */
#include <needle/table.h>
#include <stdlib.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/lake.h"
#include "support/report.h"
#include "support/spec.h"

static int run_init(const cli_args *args)
{
    needle_error err;
    char *report;
    needle_status st = needle_lake_init(cli_text(args, "lake"), cli_text(args, "store"), NULL, &report, &err);
    return cli_report(args, st, report, &err);
}

const cli_command cli_init_command = {
    .name = "init",
    .summary = "Make a managed lake",
    .usage = "--lake DIR [--store URI]\n"
             "--lake postgres://... --store URI",
    .description = "A folder holds a SQLite catalog, for the processes of one machine. Use Postgres when "
                   "several machines share the lake. Running this again changes nothing.",
    .example = "needle init --lake lake/\n"
               "needle init --lake postgres://needle@db/events --store s3://bucket/events",
    .options =
        (const cli_option[]){
            CLI_OPTION_LAKE,
            {"store", CLI_TEXT, "URI", .help = "The folder or URI for its data (default: data/ inside DIR)"},
            {0},
        },
    .run = run_init,
};

static void add_settings(cli_spec_builder *spec, const cli_args *args)
{
    cli_spec_option(spec, args, "tenant-scoped", "tenant_scoped");
    cli_spec_option(spec, args, "retention", "retention");
    cli_spec_option(spec, args, "max-event-age", "max_event_age");
    cli_spec_option(spec, args, "max-event-ahead", "max_event_ahead");
    cli_spec_option(spec, args, "target-file-mb", "target_file_mb");
}

static int create(const cli_args *args, needle_lake *lake, const char *name)
{
    if (!cli_given(args, "file") && (!name || !cli_given(args, "columns") || !cli_given(args, "packing-key")))
        return cli_usage("a table needs a NAME, --columns and --packing-key, or --file SPEC.json");
    cli_spec_builder spec = cli_spec_begin(args);
    if (name)
        cli_spec_set(&spec, "name", cJSON_CreateString(name));
    cli_spec_option(&spec, args, "columns", "columns");
    cli_spec_option(&spec, args, "packing-key", "packing_key");
    cli_spec_option(&spec, args, "lookup-key", "lookup_key");
    cli_spec_option(&spec, args, "time-column", "time_column");
    cli_spec_option(&spec, args, "sort-key", "sort_key");
    cli_spec_option(&spec, args, "partition", "partition");
    cli_spec_option(&spec, args, "dimension", "dimensions");
    add_settings(&spec, args);
    char *text = cli_spec_finish(&spec), *report;
    if (!text)
        return spec.status;
    needle_error err;
    uint32_t flags = cli_given(args, "if-missing") ? NEEDLE_TABLE_IF_MISSING : 0;
    needle_status st = needle_table_create(lake, text, flags, &report, &err);
    free(text);
    return cli_report(args, st, report, &err);
}

static int alter(const cli_args *args, needle_lake *lake, const char *name)
{
    cli_spec_builder spec = cli_spec_begin(args);
    cli_spec_option(&spec, args, "add-column", "add_columns");
    cli_spec_option(&spec, args, "drop-column", "drop_columns");
    cli_spec_pairs(&spec, args, "rename-column", "rename_columns", '=');
    cli_spec_pairs(&spec, args, "widen-column", "widen_columns", ':');
    cli_spec_option(&spec, args, "dimension", "add_dimensions");
    cli_spec_option(&spec, args, "drop-dimension", "drop_dimensions");
    add_settings(&spec, args);
    if (spec.status == CLI_DONE && !spec.root->child)
        spec.status = cli_usage("name a change, such as --add-column name:type");
    char *text = cli_spec_finish(&spec), *report;
    if (!text)
        return spec.status;
    needle_error err;
    needle_status st = needle_table_alter(lake, name, text, &report, &err);
    free(text);
    return cli_report(args, st, report, &err);
}

static void show_list(const cJSON *report)
{
    static const char *const shown[] = {"name",        "packing_key",   "lookup_key",
                                        "time_column", "tenant_scoped", "num_parts",
                                        "num_rows",    "bytes",         "source"};
    const cJSON *tables = cli_json_member(report, "tables");
    bool views = false;
    for (const cJSON *table = tables->child; table; table = table->next)
        views |= cli_json_member(table, "source") != NULL;
    if (tables->child)
        cli_show_columns(tables, shown, sizeof shown / sizeof shown[0] - !views);
    else
        cli_printf("The lake has no tables.\n");
}

static int describe(const cli_args *args, needle_lake *lake, const char *name)
{
    needle_error err;
    char *report;
    if (needle_table_describe(lake, name, &report, &err) != NEEDLE_OK)
        return cli_fail(&err);
    int status = cli_show(args, report, name ? cli_show_fields : show_list);
    needle_free(report);
    return status;
}

static int drop(const cli_args *args, needle_lake *lake, const char *name)
{
    needle_error err;
    if (needle_table_drop(lake, name, &err) != NEEDLE_OK)
        return cli_fail(&err);
    cli_printf(args->json ? "{\"dropped\":\"%s\"}\n" : "Dropped %s. `needle gc` destroys its files.\n", name);
    return CLI_DONE;
}

#define SETTINGS " file dimension tenant-scoped retention max-event-age max-event-ahead target-file-mb "

static int run_table(const cli_args *args)
{
    static const cli_verb verbs[] = {
        {"create", "NAME", true,
         SETTINGS "columns packing-key lookup-key time-column sort-key partition if-missing ", create},
        {"alter", "NAME", false, SETTINGS "add-column drop-column rename-column widen-column drop-dimension ",
         alter},
        {"list", NULL, false, "", describe},
        {"show", "NAME", false, "", describe},
        {"drop", "NAME", false, "", drop},
        {0},
    };
    return cli_run_verb(args, verbs);
}

const cli_command cli_table_command = {
    .name = "table",
    .summary = "Create, list, show, alter or drop the tables of a lake",
    .usage = "create NAME --lake L --columns name:type,... --packing-key C [OPTIONS]\n"
             "create [NAME] --lake L --file SPEC.json\n"
             "list --lake L\n"
             "show NAME --lake L\n"
             "alter NAME --lake L [OPTIONS]\n"
             "drop NAME --lake L",
    .description = "The types are bool, int32, int64, float32, float64, decimal(p,s), utf8, binary, uuid, "
                   "date, timestamp_ms, timestamp_us, duration_ms, duration_us, duration_ns, json, list<T> "
                   "and struct<name:T,...>. A type may be "
                   "followed by default, materialized or alias, and an expression. Durations are "
                   "written 90d, 12h, 30min or none. Altering a table rewrites no file.",
    .example =
        "needle table create events --lake lake/ --columns org:int64,user:utf8,timestamp:timestamp_ms "
        "--packing-key org --lookup-key user\n"
        "needle table alter events --lake lake/ --add-column score:float64 --rename-column user=login\n"
        "needle table alter events --lake lake/ --add-column \"day:date alias CAST(timestamp AS DATE)\"",
    .options =
        (const cli_option[]){
            CLI_OPTION_LAKE,
            {"file", CLI_TEXT, "F", .help = "The spec, or the changes, as JSON; other options override it"},
            {"columns", CLI_TEXT, "name:type,...", .help = "The columns"},
            {"packing-key", CLI_TEXT, "C",
             .help = "The column that names the tenant, and orders parts first"},
            {"lookup-key", CLI_TEXT, "C", .help = "The column that lookups use (default: the packing key)"},
            {"time-column", CLI_TEXT, "T", .help = "The column that partitions rows (default: timestamp)"},
            {"sort-key", CLI_COMMAS, "C[,C]", .help = "The order within a key (default: the time column)"},
            {"partition", CLI_TEXT, "D", .help = "The span of a time partition (default: day)"},
            {"dimension", CLI_REPEATED, "C[:sorted]",
             "Also look rows up by this column or 'EXPRESSION AS NAME'", .alias = "add-dimension"},
            {"if-missing", CLI_FLAG, .help = "Succeed if the table exists, with the same keys"},
            {"tenant-scoped", CLI_FLAG, .help = "Let every namespace see its own rows of the table"},
            {"retention", CLI_TEXT, "D", .help = "Remove rows once they are this old"},
            {"max-event-age", CLI_TEXT, "D", .help = "Ingest no event that is older than this"},
            {"max-event-ahead", CLI_TEXT, "D", .help = "Ingest no event that lies further ahead than this"},
            {"target-file-mb", CLI_NUMBER, "N", "The size of parts (default 128)", .min = 1, .max = 1 << 20},
            {"add-column", CLI_TEXT, "name:type,...",
             .help = "Add columns, null or computed in earlier rows"},
            {"drop-column", CLI_COMMAS, "C[,C]", .help = "Drop columns"},
            {"rename-column", CLI_COMMAS, "OLD=NEW", .help = "Rename a column"},
            {"drop-dimension", CLI_REPEATED, "NAME", .help = "Drop a dimension"},
            {"widen-column", CLI_REPEATED, "name:type", .help = "Widen an int32, a float32 or a decimal"},
            {0},
        },
    .operand = "VERB",
    .min_operands = 1,
    .max_operands = 2,
    .run = run_table,
};
