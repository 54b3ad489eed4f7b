/* needle consume: one Kafka worker, in the foreground. */
#include <needle/kafka.h>

#include "commands/commands.h"
#include "support/console.h"
#include "support/lake.h"
#include "support/report.h"

static needle_consumer_options read_options(const cli_args *args)
{
    cli_list properties = cli_values(args, "property");
    return (needle_consumer_options){
        .struct_size = sizeof(needle_consumer_options),
        .table = args->operands.items[0],
        .topic = cli_text(args, "topic"),
        .brokers = cli_text(args, "brokers"),
        .properties_file = cli_text(args, "properties-file"),
        .properties = properties.items,
        .property_count = properties.count,
        .token_command = cli_text(args, "token-command"),
        .skip_lost = cli_text(args, "skip-lost"),
        .flush_bytes = cli_number(args, "flush-mb", 0) << 20,
        .flush_ms = cli_number(args, "flush-ms", 0),
        .memory_bytes = cli_number(args, "memory-mb", 0) << 20,
        .threads = cli_number(args, "threads", 0),
        .timeout_ms = cli_number(args, "timeout-ms", 0),
        .epoch_unit = cli_text(args, "epoch-unit"),
        .flags = (cli_given(args, "until-caught-up") ? NEEDLE_CONSUMER_UNTIL_CAUGHT_UP : 0U) |
                 (cli_given(args, "ignore-unknown") ? NEEDLE_CONSUMER_IGNORE_UNKNOWN : 0U),
    };
}

static int run_consume(const cli_args *args)
{
    needle_lake *lake;
    int status = cli_open_lake(args, &lake);
    if (status != CLI_DONE)
        return status;
    needle_consumer_options options = read_options(args);
    needle_consumer *consumer;
    needle_error err;
    char *report = NULL;
    needle_status st = needle_consumer_open(lake, &options, &consumer, &err);
    if (st == NEEDLE_OK)
        st = needle_consumer_run(consumer, cli_hooks(), &err);
    /* Without --until-caught-up, a signal is the normal way to stop. */
    if (st == NEEDLE_OK || (st == NEEDLE_ECANCELLED && !cli_given(args, "until-caught-up")))
        st = needle_consumer_stats(consumer, &report, &err);
    needle_consumer_close(consumer);
    needle_lake_close(lake);
    return cli_report(args, st, report, &err);
}

const cli_command cli_consume_command = {
    .name = "consume",
    .summary = "Ingest JSON events from a Kafka topic, each exactly once",
    .usage = "TABLE --lake L --topic T --brokers HOST:PORT [--until-caught-up]",
    .description = "Offsets are committed with the rows, so it may be stopped or killed at any moment, and "
                   "goes on from there. Several workers share the topic's partitions. An event that does not "
                   "fit goes to the table TABLE_dead_letters.\n\n"
                   "Keep passwords in --properties-file: other users can see a command line.",
    .example = "needle consume events --lake lake/ --topic events --brokers localhost:9092 --until-caught-up",
    .options =
        (const cli_option[]){
            CLI_OPTION_LAKE,
            {"topic", CLI_TEXT, "T", "The topic", .required = true},
            {"brokers", CLI_TEXT, "HOST:PORT", .help = "Brokers to start from, with commas"},
            {"until-caught-up", CLI_FLAG, .help = "Exit at the end of the topic"},
            {"property", CLI_REPEATED, "NAME=VALUE", .help = "A setting of librdkafka, such as for TLS"},
            {"properties-file", CLI_TEXT, "F", .help = "More of them, one a line"},
            {"token-command", CLI_TEXT, "COMMAND", .help = "Prints the token for SASL OAUTHBEARER"},
            {"ignore-unknown", CLI_FLAG, .help = "Leave out members that the table lacks"},
            {"epoch-unit", CLI_CHOICE, "s|ms|us|ns", .help = "What numbers for a time count since 1970"},
            {"skip-lost", CLI_TEXT, "PARTITION:OFFSET",
             .help = "Go on past these offsets, which Kafka no longer has; with commas"},
            {"flush-mb", CLI_NUMBER, "N", "Commit after this much input (default 64)", .min = 1,
             .max = CLI_MAX_MB},
            {"flush-ms", CLI_NUMBER, "N", "Or once an event has waited this long (default 1000)", .min = 1},
            {"timeout-ms", CLI_NUMBER, "N", "Fail if no broker answers for this long (default 30000)",
             .min = 1},
            {"memory-mb", CLI_NUMBER, "N", "Spill to disk beyond this much memory (default 256)", .min = 1,
             .max = CLI_MAX_MB},
            CLI_OPTION_THREADS,
            {0},
        },
    .operand = "TABLE",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_consume,
};
