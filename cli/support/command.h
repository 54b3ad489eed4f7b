/* A command is data: its options, its help and one function. The parser checks a command line against that
 * data, so the function starts with arguments that are complete and well formed. */
#ifndef NEEDLE_CLI_SUPPORT_COMMAND_H
#define NEEDLE_CLI_SUPPORT_COMMAND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <needle/format.h>

typedef enum {
    CLI_FLAG,     /* --name */
    CLI_TEXT,     /* --name VALUE */
    CLI_OPTIONAL, /* --name [VALUE]; "" without one */
    CLI_NUMBER,   /* --name N, a whole number from `min` to `max` */
    CLI_CHOICE,   /* --name VALUE, one of the words of `value`, such as "asc|desc" */
    CLI_REPEATED, /* --name A --name B */
    CLI_COMMAS,   /* --name A,B, which may repeat; "\," is a comma inside a value */
    CLI_SEVERAL   /* --name A B, which may repeat */
} cli_kind;

typedef struct {
    const char *name; /* without the dashes */
    cli_kind kind;
    const char *value; /* what help calls the value */
    const char *help;
    bool required;
    bool may_be_empty;
    const char *env;   /* the variable that stands in for the option */
    const char *alias; /* a second name */
    uint64_t min, max; /* a `max` of 0 sets no bound */
} cli_option;

typedef struct {
    const char **items;
    size_t count;
} cli_list;

typedef struct cli_command cli_command;

/* A parsed command line. Its strings live until the command returns. */
typedef struct {
    const cli_command *command;
    cli_list operands; /* for a passthrough command, every word after its name, and then a NULL */
    needle_format format;
    bool json; /* format == NEEDLE_FORMAT_JSON */
    bool raw_csv;
    bool help;
    cli_list *values; /* one list for each of the command's options */
} cli_args;

struct cli_command {
    const char *name;
    const char *summary;       /* one line, for the list of commands */
    const char *usage;         /* what follows "needle NAME"; one form a line */
    const char *description;   /* paragraphs, which help wraps; may be NULL */
    const char *example;       /* whole command lines, one a line */
    const cli_option *options; /* ends at an entry without a name; --format, --json and --help are implied */
    const char *operand;       /* what an operand is called, such as "FILE" */
    size_t min_operands, max_operands;
    bool rows;                        /* prints rows, so it takes all five formats and --raw-csv */
    bool parquet;                     /* with `rows`: also takes --format parquet */
    bool passthrough;                 /* parses nothing: it hands its words to another program */
    int (*run)(const cli_args *args); /* returns the exit status */
};

/* Options that several commands take. */
/* clang-format off */
#define CLI_OPTION_INDEX \
    {"index", CLI_TEXT, "ROOT", "The index: a folder, or an s3://, gs:// or abfss:// URI", .required = true, \
     .env = "NEEDLE_INDEX"}
#define CLI_OPTION_COLUMNS \
    {"columns", CLI_COMMAS, "A,B", .help = "Read only these columns, in this order"}
#define CLI_OPTION_MEMORY \
    {"memory-mb", CLI_NUMBER, "N", "Spill to disk beyond this much memory (default 1024)", .min = 1, \
     .max = CLI_MAX_MB}
#define CLI_OPTION_THREADS \
    {"threads", CLI_NUMBER, "N", "Threads to use (default: one for each core)", .min = 1, .max = 1024}
/* clang-format on */
#define CLI_MAX_MB (UINT64_C(1) << 30)

/* Parses the words after the command's name. Returns an exit status, having reported any mistake. The
 * caller releases `args` either way. */
int cli_parse(const cli_command *command, char **words, cli_args *args);
void cli_args_release(cli_args *args);

/* These give an option's value by its name. An option that the command does not declare reads as not
 * given. */
const cli_option *cli_implied_options(const cli_command *command);

/* An option's value, by its name. One that the command does not declare reads as not given. */
bool cli_given(const cli_args *args, const char *name);
const char *cli_text(const cli_args *args, const char *name); /* NULL if not given */
uint64_t cli_number(const cli_args *args, const char *name, uint64_t fallback);
cli_list cli_values(const cli_args *args, const char *name);

/* Finds the word that a mistyped word was meant to be. Offer each candidate, and then read `best`, which is
 * NULL if no candidate is near. */
bool cli_is(const cli_args *args, const char *name, const char *value);

/* Prints the list of commands. Finds what a mistyped word was meant to be: offer each candidate, then read
 * `best`, NULL if none is near. */
typedef struct {
    const char *word;
    const char *best;
    size_t distance;
} cli_suggestion;
void cli_suggest(cli_suggestion *suggestion, const char *candidate);

/* `commands` ends with NULL. */
void cli_help_overview(const cli_command *const *commands);
void cli_help_command(const cli_command *command);

#endif
