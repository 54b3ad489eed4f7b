/* The sql command. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <needle/sql.h>

#include "commands/commands.h"
#include "support/lake.h"
#include "support/open.h"

static const cli_option options[] = {
    {"sql", CLI_TEXT, "TEXT", "One SELECT statement, in DuckDB's dialect", .required = true},
    {"index", CLI_REPEATED, "[NAME=]ROOT",
     "An index: a folder, or an s3://, gs:// or abfss:// URI. Repeat it with names", .env = "NEEDLE_INDEX"},
    {"lake", CLI_TEXT, "L", CLI_LAKE_HELP, .env = "NEEDLE_LAKE"},
    {"key", CLI_TEXT, "K", "With --index: the key whose rows are the table hits", .may_be_empty = true},
    CLI_OPTION_NAMESPACE,
    {"engine", CLI_TEXT, "NAME", "The only engine is duckdb", .env = "NEEDLE_SQL_ENGINE"},
    {"params", CLI_TEXT, "JSON", .help = "Values to bind: an array by position, or an object by name"},
    {"rows", CLI_FLAG, .help = "In JSON, give an object for each row, not an array for each column"},
    {"timeout-ms", CLI_NUMBER, "N", "Stop the query after this long (default 30000)", .min = 1},
    {"memory-mb", CLI_NUMBER, "N", "Stop it if the engine needs more memory (default 1024)", .min = 1,
     .max = CLI_MAX_MB},
    {"result-mb", CLI_NUMBER, "N", "Stop it if the result is larger (default 256)", .min = 1,
     .max = CLI_MAX_MB},
    {"cache-mb", CLI_NUMBER, "N", "Bound on cached blocks of lake files (default 0)", .max = CLI_MAX_MB},
    {0},
};

static needle_text text_of(const cli_args *args, const char *name)
{
    const char *text = cli_text(args, name);
    return (needle_text){text, strlen(text)};
}

/* What the command line opens. */
typedef struct {
    needle_lake *lake;
    needle_index *unnamed;
    needle_sql_index *named;
    size_t named_count;
} sources;

/* The length of NAME in NAME=ROOT, or 0. A folder that exists, such as day=1/idx, is a root as it stands. */
static size_t name_length(const char *word)
{
    size_t length = strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.");
    return word[length] == '=' && access(word, F_OK) != 0 ? length : 0;
}

static int choose_lake(const cli_args *args, bool *managed)
{
    cli_list indexes = cli_values(args, "index");
    size_t unnamed = 0;
    for (size_t i = 0; i < indexes.count; i++)
        unnamed += name_length(indexes.items[i]) == 0;
    if (unnamed > 1)
        return cli_usage("several indexes need names: --index NAME=ROOT");
    bool any_named = unnamed < indexes.count, keyed = cli_given(args, "key");
    *managed = cli_given(args, "lake");
    if (!any_named || keyed) {
        int status = cli_choose_lake(args, managed);
        if (status != CLI_DONE)
            return status;
    }
    if (*managed && keyed)
        return cli_usage("--key needs --index; in a lake, give --namespace N");
    if (!keyed && unnamed > 0 && (any_named || !*managed))
        return cli_usage("--key K is required with --index ROOT; for lookup(), give --index NAME=ROOT");
    if (!*managed && cli_given(args, "namespace"))
        return cli_usage("--namespace needs --lake");
    return CLI_DONE;
}

static int open_index(const cli_args *args, const char *word, sources *from)
{
    size_t length = name_length(word);
    if (length == 0) /* without a key it is NEEDLE_INDEX, which the lake has outranked */
        return cli_given(args, "key") ? cli_open_index_at(args, word, false, &from->unnamed) : CLI_DONE;
    needle_sql_index *named = &from->named[from->named_count++];
    named->name = strndup(word, length);
    return named->name ? cli_open_index_at(args, word + length + 1, false, &named->index)
                       : cli_out_of_memory();
}

static int open_sources(const cli_args *args, bool managed, sources *from)
{
    cli_list indexes = cli_values(args, "index");
    from->named = calloc(indexes.count + 1, sizeof *from->named);
    if (!from->named)
        return cli_out_of_memory();
    int status = managed ? cli_open_lake(args, &from->lake) : CLI_DONE;
    for (size_t i = 0; status == CLI_DONE && i < indexes.count; i++)
        status = open_index(args, indexes.items[i], from);
    return status;
}

static void close_sources(sources *from)
{
    for (size_t i = 0; i < from->named_count; i++) {
        free((void *)from->named[i].name);
        needle_index_close(from->named[i].index);
    }
    free(from->named);
    needle_index_close(from->unnamed);
    needle_lake_close(from->lake);
}

static needle_status ask(const cli_args *args, const sources *from, needle_sql_result **result,
                         needle_error *err)
{
    needle_sql_options opts = {.struct_size = sizeof opts,
                               .engine = cli_text(args, "engine"),
                               .params = cli_text(args, "params"),
                               .namespace_id = cli_namespace(args),
                               .timeout_ms = cli_number(args, "timeout-ms", 0),
                               .memory_bytes = cli_number(args, "memory-mb", 0) << 20,
                               .result_bytes = cli_number(args, "result-mb", 0) << 20,
                               .hooks = cli_hooks(),
                               .indexes = from->named,
                               .index_count = from->named_count};
    needle_text sql = text_of(args, "sql");
    if (from->lake)
        return needle_lake_sql(from->lake, sql, &opts, result, err);
    if (!cli_given(args, "key"))
        return needle_sql_run(sql, &opts, result, err);
    needle_index *hits = from->unnamed ? from->unnamed : from->named->index;
    return needle_index_sql(hits, text_of(args, "key"), sql, &opts, result, err);
}

static int run_sql(const cli_args *args)
{
    bool managed = false;
    int status = choose_lake(args, &managed);
    if (status != CLI_DONE)
        return status;

    sources from = {0};
    needle_sql_result *result = NULL;
    needle_output output = cli_output(args);
    needle_error err;
    output.flags |= cli_given(args, "rows") ? NEEDLE_OUTPUT_JSON_ROWS : 0;
    needle_sql_init(); /* DuckDB loads while the sources open */
    status = open_sources(args, managed, &from);
    if (status == CLI_DONE)
        status = cli_check(ask(args, &from, &result, &err), &err);
    close_sources(&from);
    if (status == CLI_DONE)
        status = cli_check(needle_sql_result_write(result, &output, &err), &err);
    needle_sql_result_close(result);
    return status;
}

const cli_command cli_sql_command = {
    .name = "sql",
    .summary = "Run SQL over indexes, or over a lake's tables",
    .usage = "--sql TEXT --index ROOT --key K [OPTIONS]\n"
             "--sql TEXT --index NAME=ROOT... [OPTIONS]\n"
             "--sql TEXT --lake L [--namespace N] [--index NAME=ROOT]... [OPTIONS]",
    .description = "With --key, the key's rows are the table hits. With --lake, the query sees the tables "
                   "of the namespace, or with none, whole tables. information_schema.tables and "
                   "information_schema.columns list them. lookup('NAME', [KEY, ...]) gives the rows of any "
                   "keys from a named index or a table.",
    .example = "needle sql --index idx/ --key user_00000042 --sql 'SELECT count(*) FROM hits'\n"
               "needle sql --index events=idx/ --sql \"FROM lookup('events', ['user_00000042'])\"\n"
               "needle sql --lake lake/ --namespace 42 --params '[\"2024-01-07\"]' "
               "--sql 'SELECT * FROM events WHERE ts >= ?'",
    .options = options,
    .rows = true,
    .parquet = true,
    .run = run_sql,
};
