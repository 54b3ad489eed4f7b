/* Parses a command line against a command's table of options. */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "support/command.h"
#include "support/console.h"

/* clang-format off */
#define JSON_OPTION {"json", CLI_FLAG, .help = "The same as --format json"}
#define RAW_CSV_OPTION \
    {"raw-csv", CLI_FLAG, .help = "In CSV, put no apostrophe before text that a spreadsheet would run as a formula"}
#define INT64_OPTION \
    {"int64-as-string", CLI_FLAG, .help = "In JSON, write 64-bit integers as strings, which JavaScript cannot round"}
#define HELP_OPTION {"help", CLI_FLAG, .help = "Show this help"}
/* clang-format on */

static const cli_option report_options[] = {
    {"format", CLI_CHOICE, "table|json", .help = "How to print the result (default table)"},
    JSON_OPTION,
    HELP_OPTION,
    {0},
};

static const cli_option row_options[] = {
    {"format", CLI_CHOICE, "table|json|jsonl|csv|arrow",
     .help = "How to print the rows (default table); arrow is an Arrow IPC stream"},
    JSON_OPTION,
    RAW_CSV_OPTION,
    INT64_OPTION,
    HELP_OPTION,
    {0},
};

static const cli_option parquet_row_options[] = {
    {"format", CLI_CHOICE, "table|json|jsonl|csv|arrow|parquet",
     .help = "How to print the rows (default table); arrow is an Arrow IPC stream"},
    JSON_OPTION,
    RAW_CSV_OPTION,
    INT64_OPTION,
    HELP_OPTION,
    {0},
};

const cli_option *cli_implied_options(const cli_command *command)
{
    if (command->parquet)
        return parquet_row_options;
    return command->rows ? row_options : report_options;
}

/* The command's own options, then the implied ones; NULL after the last. */
static const cli_option *option_at(const cli_command *command, size_t position)
{
    for (const cli_option *option = command->options; option && option->name; option++)
        if (position-- == 0)
            return option;
    for (const cli_option *option = cli_implied_options(command); option->name; option++)
        if (position-- == 0)
            return option;
    return NULL;
}

static bool spells(const char *name, const char *text, size_t size)
{
    return name && strlen(name) == size && memcmp(name, text, size) == 0;
}

static const cli_option *find_option(const cli_command *command, const char *name, size_t size,
                                     size_t *position)
{
    const cli_option *option;
    for (*position = 0; (option = option_at(command, *position)); ++*position)
        if (spells(option->name, name, size) || spells(option->alias, name, size))
            break;
    return option;
}

cli_list cli_values(const cli_args *args, const char *name)
{
    size_t position;
    return find_option(args->command, name, strlen(name), &position) ? args->values[position] : (cli_list){0};
}

bool cli_given(const cli_args *args, const char *name)
{
    return cli_values(args, name).count > 0;
}

const char *cli_text(const cli_args *args, const char *name)
{
    cli_list values = cli_values(args, name);
    return values.count ? values.items[0] : NULL;
}

uint64_t cli_number(const cli_args *args, const char *name, uint64_t fallback)
{
    const char *text = cli_text(args, name);
    return text ? strtoull(text, NULL, 10) : fallback;
}

bool cli_is(const cli_args *args, const char *name, const char *value)
{
    const char *text = cli_text(args, name);
    return text && strcmp(text, value) == 0;
}

/* Takes `item`, which is NULL if it could not be allocated. The list doubles at each power of two. */
static int append(cli_list *list, char *item)
{
    if (item && (list->count & (list->count - 1)) == 0) {
        const char **items = realloc(list->items, (list->count * 2 + 1) * sizeof *items);
        if (!items) {
            free(item);
            return cli_out_of_memory();
        }
        list->items = items;
    }
    if (!item)
        return cli_out_of_memory();
    list->items[list->count++] = item;
    return CLI_DONE;
}

static void release_list(cli_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free((void *)list->items[i]);
    free(list->items);
}

void cli_args_release(cli_args *args)
{
    for (size_t i = 0; args->values && option_at(args->command, i); i++)
        release_list(&args->values[i]);
    free(args->values);
    release_list(&args->operands);
}

static int check_number(const cli_option *option, const char *text)
{
    uint64_t max = option->max ? option->max : UINT64_MAX;
    errno = 0;
    uint64_t value = strtoull(text, NULL, 10);
    if (text[strspn(text, "0123456789")] != '\0' || value < option->min)
        return cli_usage("--%s takes a whole number of %" PRIu64 " or more, not '%s'", option->name,
                         option->min, text);
    if (errno == ERANGE || value > max)
        return cli_usage("--%s can be at most %" PRIu64 ", not %s", option->name, max, text);
    return CLI_DONE;
}

/* Stores the choice as the table spells it, whatever case it was typed in. */
static int add_choice(const cli_option *option, cli_list *values, const char *text)
{
    for (const char *choice = option->value; *choice;) {
        size_t size = strcspn(choice, "|");
        if (strlen(text) == size && strncasecmp(choice, text, size) == 0)
            return append(values, strndup(choice, size));
        choice += size + (choice[size] == '|');
    }
    return cli_usage("--%s takes %s, not '%s'", option->name, option->value, text);
}

/* The length of the brackets that open at `text`, or 0 if they never close. Quotes hide brackets. */
static size_t bracketed_length(const char *text)
{
    size_t depth = 0;
    for (const char *at = text; at && *at; at++) {
        if (*at == '\'' && !(at = strchr(at + 1, '\'')))
            break;
        depth += *at == '(';
        if (*at == ')' && --depth == 0)
            return (size_t)(at + 1 - text);
    }
    return 0;
}

/* Blanks after a comma are dropped, so that "a, b" names two columns. A comma inside brackets, as in
 * "substr(a, 1, 2)", separates nothing. */
static int add_comma_list(const cli_option *option, cli_list *values, const char *text)
{
    for (const char *at = text;; at += 1 + strspn(at + 1, " ")) {
        char *item = malloc(strlen(at) + 1);
        size_t size = 0;
        if (!item)
            return cli_out_of_memory();
        for (const char *closed = at; *at && (*at != ',' || at < closed); at++) {
            if (*at == '(' && at >= closed)
                closed = at + bracketed_length(at);
            at += at[0] == '\\' && at[1] == ',';
            item[size++] = *at;
        }
        item[size] = '\0';
        int status = append(values, item);
        if (status == CLI_DONE && size == 0)
            status = cli_usage("--%s has an empty name in '%s'", option->name, text);
        if (status != CLI_DONE || !*at)
            return status;
    }
}

static int add_value(const cli_option *option, cli_list *values, const char *text)
{
    if (!*text && !option->may_be_empty && option->kind != CLI_OPTIONAL && option->kind != CLI_FLAG)
        return cli_usage("--%s cannot be empty", option->name);
    if (option->kind == CLI_COMMAS && *text)
        return add_comma_list(option, values, text);
    int status = option->kind == CLI_NUMBER ? check_number(option, text) : CLI_DONE;
    if (status == CLI_DONE)
        status = option->kind == CLI_CHOICE ? add_choice(option, values, text) : append(values, strdup(text));
    if (status != CLI_DONE || option->kind == CLI_REPEATED || option->kind == CLI_SEVERAL)
        return status;
    if (values->count > 1 && strcmp(values->items[0], values->items[values->count - 1]) != 0)
        return cli_usage("--%s was given twice, with different values", option->name);
    return CLI_DONE;
}

/* A dash alone, and a negative number, are values. */
static bool looks_like_option(const char *word)
{
    if (word[0] != '-' || word[1] == '\0' || isdigit((unsigned char)word[1 + (word[1] == '.')]))
        return false;
    return strcasecmp(word, "-inf") != 0 && strcasecmp(word, "-infinity") != 0;
}

static int unknown_option(const cli_command *command, const char *word)
{
    char name[64];
    int size = (int)strcspn(word, "=");
    size_t dashes = strspn(word, "-");
    snprintf(name, sizeof name, "%.*s", size - (int)dashes, word + dashes);
    cli_suggestion suggestion = {.word = name};
    for (size_t i = 0; option_at(command, i); i++)
        cli_suggest(&suggestion, option_at(command, i)->name);
    if (suggestion.best)
        return cli_usage("unknown option '%.*s'; did you mean --%s?", size, word, suggestion.best);
    if (command->max_operands > 0)
        return cli_usage("unknown option '%.*s'; put -- before a %s that starts with a dash", size, word,
                         command->operand);
    return cli_usage("unknown option '%.*s'", size, word);
}

/* Takes the option at **words with its values, and leaves *words at the last word used. */
static int take_option(cli_args *args, char ***words)
{
    const char *word = **words;
    const char *equals = strchr(word, '=');
    size_t position = 0;
    const cli_option *option =
        word[1] == '-' ? find_option(args->command, word + 2, strcspn(word + 2, "="), &position) : NULL;
    if (!option)
        return unknown_option(args->command, word);

    cli_list *values = &args->values[position];
    const char *next = (*words)[1];
    if (option->kind == CLI_FLAG)
        return equals ? cli_usage("--%s takes no value", option->name) : add_value(option, values, "");
    if (equals)
        return add_value(option, values, equals + 1);
    if (option->kind == CLI_OPTIONAL && (!next || looks_like_option(next)))
        return add_value(option, values, "");
    if (!next || strncmp(next, "--", 2) == 0)
        return cli_usage("--%s needs a value: --%s %s", option->name, option->name, option->value);

    int status;
    do
        status = add_value(option, values, *++*words);
    while (status == CLI_DONE && option->kind == CLI_SEVERAL && (*words)[1] &&
           !looks_like_option((*words)[1]));
    return status;
}

/* Fills in options from the environment, and checks that nothing is missing or left over. */
static int complete(cli_args *args)
{
    const cli_command *command = args->command;
    const cli_option *option;
    if (args->operands.count > command->max_operands)
        return cli_usage("unexpected argument '%s'", args->operands.items[command->max_operands]);
    for (size_t i = 0; (option = option_at(command, i)); i++) {
        const char *text = option->env && args->values[i].count == 0 ? getenv(option->env) : NULL;
        int status = text && *text ? add_value(option, &args->values[i], text) : CLI_DONE;
        if (status != CLI_DONE)
            return status;
        if (option->required && args->values[i].count == 0)
            return cli_usage("--%s %s is required%s%s", option->name, option->value,
                             option->env ? ", or set " : "", option->env ? option->env : "");
    }
    if (args->operands.count < command->min_operands)
        return cli_usage("a %s is required", command->operand);
    return CLI_DONE;
}

static int choose_format(cli_args *args)
{
    static const char *const names[] = {
        [NEEDLE_FORMAT_JSON] = "json",   [NEEDLE_FORMAT_JSONL] = "jsonl", [NEEDLE_FORMAT_CSV] = "csv",
        [NEEDLE_FORMAT_TABLE] = "table", [NEEDLE_FORMAT_ARROW] = "arrow", [NEEDLE_FORMAT_PARQUET] = "parquet",
    };
    args->format = cli_given(args, "json") ? NEEDLE_FORMAT_JSON : NEEDLE_FORMAT_TABLE;
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        if (cli_is(args, "format", names[i]))
            args->format = (needle_format)i;
    args->json = args->format == NEEDLE_FORMAT_JSON;
    args->raw_csv = cli_given(args, "raw-csv");
    if (cli_given(args, "json") && !args->json)
        return cli_usage("--json contradicts --format %s", names[args->format]);
    if (args->raw_csv && args->format != NEEDLE_FORMAT_CSV)
        return cli_usage("--raw-csv needs --format csv");
    if (cli_given(args, "int64-as-string") && args->format > NEEDLE_FORMAT_JSONL)
        return cli_usage("--int64-as-string needs --format json or jsonl");
    if (args->format >= NEEDLE_FORMAT_ARROW && isatty(STDOUT_FILENO))
        return cli_usage("--format %s is binary: redirect it to a file or a pipe", names[args->format]);
    return CLI_DONE;
}

static int pass_through(char **words, cli_args *args)
{
    size_t count = 0;
    while (words[count])
        count++;
    args->operands.items = calloc(count + 1, sizeof *args->operands.items);
    for (size_t i = 0; args->operands.items && i < count; i++)
        if (!(args->operands.items[args->operands.count++] = strdup(words[i])))
            return cli_out_of_memory();
    return args->operands.items ? CLI_DONE : cli_out_of_memory();
}

int cli_parse(const cli_command *command, char **words, cli_args *args)
{
    size_t options = 0;
    *args = (cli_args){.command = command};
    while (option_at(command, options))
        options++;
    args->values = calloc(options + 1, sizeof *args->values);
    if (!args->values)
        return cli_out_of_memory();
    if (command->passthrough)
        return pass_through(words, args);

    /* A request for help outranks any mistake. */
    for (char **word = words; *word && strcmp(*word, "--") != 0; word++)
        args->help |= strcmp(*word, "--help") == 0 || strcmp(*word, "-h") == 0;
    if (args->help)
        return CLI_DONE;

    int status = CLI_DONE;
    for (bool only_operands = false; status == CLI_DONE && *words; words++) {
        if (only_operands || !looks_like_option(*words))
            status = append(&args->operands, strdup(*words));
        else if (strcmp(*words, "--") == 0)
            only_operands = true;
        else
            status = take_option(args, &words);
    }
    if (status == CLI_DONE)
        status = complete(args);
    return status == CLI_DONE ? choose_format(args) : status;
}
