/* Help pages, made from the commands' tables, and suggestions for mistyped names. */
#include <ctype.h>
#include <string.h>

#include "support/command.h"
#include "support/console.h"

enum { PAGE_WIDTH = 100, OPTION_WIDTH = 28, LONGEST_NAME = 32 };

/* Prints `text` from column `indent`, where the cursor stands, and breaks it between words. */
static void print_wrapped(const char *text, int indent)
{
    int column = indent;
    while (*text) {
        int size = (int)strcspn(text, " \n");
        if (column > indent && column + 1 + size > PAGE_WIDTH) {
            cli_printf("\n%*s", indent, "");
            column = indent;
        }
        cli_printf("%s%.*s", column > indent ? " " : "", size, text);
        column += size + (column > indent);
        text += size;
        if (*text == '\n') {
            cli_printf("\n%*s", indent, "");
            column = indent;
        }
        text += *text != '\0';
    }
    cli_printf("\n");
}

static void print_lines(const char *command, const char *lines)
{
    do {
        int size = (int)strcspn(lines, "\n");
        if (command)
            cli_printf("  needle %s %.*s\n", command, size, lines);
        else
            cli_printf("  %.*s\n", size, lines);
        lines += size + (lines[size] == '\n');
    } while (*lines);
}

static void print_option(const cli_option *option)
{
    char label[128], help[1024];
    const char *value = option->value ? option->value : "";
    if (option->kind == CLI_OPTIONAL)
        snprintf(label, sizeof label, "  --%s [%s]", option->name, value);
    else
        snprintf(label, sizeof label, "  --%s %s%s", option->name, value,
                 option->kind == CLI_SEVERAL ? "..." : "");
    if (strlen(label) + 2 > OPTION_WIDTH)
        cli_printf("%s\n%*s", label, OPTION_WIDTH, "");
    else
        cli_printf("%-*s", OPTION_WIDTH, label);
    snprintf(help, sizeof help, "%s%s%s%s%s%s", option->help,
             option->kind == CLI_REPEATED ? "; may repeat" : "", option->alias ? "; also --" : "",
             option->alias ? option->alias : "", option->env ? "; or set " : "",
             option->env ? option->env : "");
    print_wrapped(help, OPTION_WIDTH);
}

void cli_help_command(const cli_command *command)
{
    cli_printf("%s.\n\nUsage:\n", command->summary);
    print_lines(command->name, command->usage);
    if (command->description) {
        cli_printf("\n");
        print_wrapped(command->description, 0);
    }
    cli_printf("\nOptions:\n");
    for (const cli_option *option = command->options; option && option->name; option++)
        print_option(option);
    for (const cli_option *option = cli_implied_options(command); option->name; option++)
        print_option(option);
    cli_printf("\nExample:\n");
    print_lines(NULL, command->example);
}

void cli_help_overview(const cli_command *const *commands)
{
    cli_printf(
        "Needle indexes ordinary Parquet by key, and reads only the bytes that a lookup needs.\n\n"
        "Usage:\n  needle COMMAND [OPTIONS]\n  needle help COMMAND\n  needle --version\n\nCommands:\n");
    for (; *commands; commands++)
        cli_printf("  %-15s %s\n", (*commands)->name, (*commands)->summary);
    cli_printf("\nExample:\n"
               "  needle index --data lake/ --index idx/ --key-column user_id\n"
               "  needle query user_00000042 --index idx/\n\n"
               "Exit status: 0 done, 1 error, 2 wrong usage, 75 another writer won (try again).\n");
}

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Edits that turn `typed` into `name`, where swapping two neighbours is one edit and case is none. */
static size_t edit_distance(const char *typed, size_t rows, const char *name, size_t columns)
{
    size_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = cost[i - 1][j - 1] + (tolower((unsigned char)typed[i - 1]) != name[j - 1]);
            best = smaller(best, smaller(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && typed[i - 1] == name[j - 2] && typed[i - 2] == name[j - 1])
                best = smaller(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[rows][columns];
}

void cli_suggest(cli_suggestion *suggestion, const char *candidate)
{
    size_t typed = strlen(suggestion->word), size = strlen(candidate);
    if (typed > LONGEST_NAME || size > LONGEST_NAME)
        return;
    size_t distance = edit_distance(suggestion->word, typed, candidate, size);
    bool start_of_it = typed >= 3 && strncmp(candidate, suggestion->word, typed) == 0;
    if ((distance <= (typed + 1) / 3 || start_of_it) &&
        (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
