#include "support/lake.h"

#include <stdlib.h>
#include <string.h>

#include "support/console.h"

static bool typed(const cli_args *args, const char *name, const char *variable)
{
    const char *standing = getenv(variable);
    return cli_given(args, name) && !(standing && cli_is(args, name, standing));
}

int cli_choose_lake(const cli_args *args, bool *lake)
{
    *lake =
        typed(args, "lake", "NEEDLE_LAKE") || cli_given(args, "table") || !cli_given(args, "index") ||
        (cli_given(args, "namespace") && cli_given(args, "lake") && !typed(args, "index", "NEEDLE_INDEX"));
    if (!cli_given(args, "index") && !cli_given(args, "lake") && !cli_given(args, "table"))
        return cli_usage("--index ROOT is required, or set NEEDLE_INDEX; for a managed lake, --lake L");
    if (*lake && typed(args, "index", "NEEDLE_INDEX"))
        return cli_usage("--index cannot be combined with --lake or --table");
    if (*lake && !cli_given(args, "lake"))
        return cli_usage("--table needs --lake L, or set NEEDLE_LAKE");
    if (!*lake && cli_given(args, "namespace"))
        return cli_usage("--namespace needs --lake");
    return CLI_DONE;
}

int cli_open_lake_with(const cli_args *args, bool cached, needle_lake **lake)
{
    needle_lake_options options = {.struct_size = sizeof options,
                                   .cache_bytes = cli_number(args, "cache-mb", 0) << 20};
    needle_error err;
    if (options.cache_bytes == 0 && (cli_given(args, "cache-mb") || !cached))
        options.flags |= NEEDLE_LAKE_NO_CACHE;
    return cli_check(needle_lake_open(cli_text(args, "lake"), &options, lake, &err), &err);
}

int cli_open_lake(const cli_args *args, needle_lake **lake)
{
    return cli_open_lake_with(args, false, lake);
}

int cli_with_lake(const cli_args *args, int (*run)(const cli_args *args, needle_lake *lake))
{
    needle_lake *lake;
    int status = cli_open_lake(args, &lake);
    if (status == CLI_DONE)
        status = run(args, lake);
    needle_lake_close(lake);
    return status;
}

needle_text cli_namespace(const cli_args *args)
{
    const char *text = cli_text(args, "namespace");
    return (needle_text){text, text ? strlen(text) : 0};
}

static int check_verb(const cli_args *args, const cli_verb *verb)
{
    size_t operands = args->operands.count - 1;
    if (operands > (verb->operand != NULL))
        return cli_usage("unexpected argument '%s'", args->operands.items[operands]);
    if (operands == 0 && verb->operand && !verb->operand_optional)
        return cli_usage("a %s is required", verb->operand);
    for (const cli_option *option = args->command->options; option->name; option++) {
        char word[64];
        snprintf(word, sizeof word, " %s ", option->name);
        if (cli_given(args, option->name) && strcmp(word, " lake ") != 0 && !strstr(verb->options, word))
            return cli_usage("'%s %s' takes no --%s", args->command->name, verb->name, option->name);
    }
    return CLI_DONE;
}

int cli_run_verb(const cli_args *args, const cli_verb *verbs)
{
    cli_suggestion suggestion = {.word = args->operands.items[0]};
    for (; verbs->name && strcmp(verbs->name, suggestion.word) != 0; verbs++)
        cli_suggest(&suggestion, verbs->name);
    if (!verbs->name && suggestion.best)
        return cli_usage("unknown verb '%s'; did you mean '%s'?", suggestion.word, suggestion.best);
    if (!verbs->name)
        return cli_usage("unknown verb '%s'", suggestion.word);
    needle_lake *lake = NULL;
    int status = check_verb(args, verbs);
    if (status == CLI_DONE)
        status = cli_open_lake(args, &lake);
    if (status == CLI_DONE)
        status = verbs->run(args, lake, args->operands.count > 1 ? args->operands.items[1] : NULL);
    needle_lake_close(lake);
    return status;
}
