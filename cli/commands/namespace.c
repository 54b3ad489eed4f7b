/* needle namespace: a tenant's own tables over the shared ones. */
#include <needle/table.h>
#include <stdlib.h>
#include <string.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/lake.h"
#include "support/report.h"
#include "support/spec.h"

static int show(const cli_args *args, needle_lake *lake, const char *tenant)
{
    needle_error err;
    char *report;
    needle_status st = needle_namespace_describe(lake, (needle_text){tenant, strlen(tenant)}, &report, &err);
    return cli_report(args, st, report, &err);
}

static int define(const cli_args *args, needle_lake *lake, const char *tenant, cli_spec_builder *spec)
{
    needle_error err;
    char *text = cli_spec_finish(spec);
    if (!text)
        return spec->status;
    needle_status st = needle_namespace_define(lake, (needle_text){tenant, strlen(tenant)}, text, &err);
    free(text);
    return st == NEEDLE_OK ? show(args, lake, tenant) : cli_fail(&err);
}

/* `text` is "name" or "name=source". */
static bool add_column(cJSON *list, const char *text)
{
    size_t size = strcspn(text, "=");
    char *name = strndup(text, size);
    cJSON *column = cJSON_CreateObject();
    bool added = cJSON_AddItemToArray(list, column) && name &&
                 cJSON_AddStringToObject(column, "name", name) &&
                 cJSON_AddStringToObject(column, "source", text[size] ? text + size + 1 : name);
    free(name);
    return added;
}

static int give(const cli_args *args, needle_lake *lake, const char *tenant)
{
    if (!cli_given(args, "table"))
        return cli_usage("--table NAME is required");
    cli_spec_builder spec = cli_spec_begin(args);
    cli_list columns = cli_values(args, "columns");
    cli_spec_option(&spec, args, "table", "table");
    cli_spec_option(&spec, args, cli_given(args, "as") ? "as" : "table", "name");
    cJSON *list = columns.count > 0 ? cli_spec_set(&spec, "columns", cJSON_CreateArray()) : NULL;
    for (size_t i = 0; list && spec.status == CLI_DONE && i < columns.count; i++)
        spec.status = add_column(list, columns.items[i]) ? CLI_DONE : cli_out_of_memory();
    return define(args, lake, tenant, &spec);
}

static int revoke_table(const cli_args *args, needle_lake *lake, const char *tenant)
{
    if (!cli_given(args, "table"))
        return cli_usage("--table NAME is required");
    cli_spec_builder spec = cli_spec_begin(args);
    cli_spec_option(&spec, args, "table", "name");
    cli_spec_set(&spec, "table", cJSON_CreateNull());
    return define(args, lake, tenant, &spec);
}

static int run_namespace(const cli_args *args)
{
    static const cli_verb verbs[] = {
        {"give", "NAMESPACE", false, " table as columns ", give},
        {"revoke", "NAMESPACE", false, " table ", revoke_table},
        {"show", "NAMESPACE", false, "", show},
        {0},
    };
    return cli_run_verb(args, verbs);
}

const cli_command cli_namespace_command = {
    .name = "namespace",
    .summary = "Give a tenant its own name and columns over a shared table",
    .usage = "give NAMESPACE --lake L --table NAME [--as NAME] [--columns A,NEW=OLD]\n"
             "revoke NAMESPACE --lake L --table NAME\n"
             "show NAMESPACE --lake L",
    .description = "A namespace is one value of a table's packing key, and needs no declaration. It sees its "
                   "own rows of the tenant-scoped tables, and of the logical tables given to it.",
    .example = "needle namespace give 42 --lake lake/ --table events --as visits --columns user,at=timestamp",
    .options =
        (const cli_option[]){
            CLI_OPTION_LAKE,
            {"table", CLI_TEXT, "NAME", .help = "The table to give, or the logical one to take away"},
            {"as", CLI_TEXT, "NAME", .help = "What the namespace calls it (default: the same)"},
            {"columns", CLI_COMMAS, "A,NEW=OLD",
             .help = "The columns that it sees (default: all there are now)"},
            {0},
        },
    .operand = "VERB",
    .min_operands = 1,
    .max_operands = 2,
    .run = run_namespace,
};
