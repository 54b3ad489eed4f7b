/* Every command, in the order that help lists them. X(name) stands for a `const cli_command cli_name_command`
 * that the command's own file defines. */
#ifndef NEEDLE_CLI_COMMANDS_COMMANDS_H
#define NEEDLE_CLI_COMMANDS_COMMANDS_H

#include "support/command.h"

/* clang-format off */
#define CLI_COMMANDS(X) \
    /* Lookups */ \
    X(index) X(query) X(explain) X(sql) X(bench) X(advise) \
    /* Keeping an index */ \
    X(stats) X(verify) X(compact) X(forget) \
    /* Parquet files */ \
    X(cat) X(inspect) \
    /* Writing Parquet, and demos */ \
    X(prepare) X(generate) X(demo) X(demo_full) \
    /* Iceberg */ \
    X(iceberg_index) \
    X(iceberg_optimize) \
    X(iceberg_erase) \
    /* Managed lakes */ \
    X(init) X(table) X(namespace) X(ingest) X(consume) X(parts) X(feed) X(cursor) X(publish) \
    /* Keeping a lake */ \
    X(materialize) X(erase) X(retention) X(gc) X(salvage) X(take_over) \
    /* Serving */ \
    X(daemon) \
    X(token) \
    X(version)
/* clang-format on */

#define CLI_DECLARE(name) extern const cli_command cli_##name##_command;
CLI_COMMANDS(CLI_DECLARE)
#undef CLI_DECLARE

#endif
