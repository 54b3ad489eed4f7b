/* Spelling the command lines that advice ends with, for a POSIX shell. */
#ifndef NEEDLE_ADVISE_COMMANDS_H
#define NEEDLE_ADVISE_COMMANDS_H

#include "advise/survey.h"

/* A lookup of the workload's first key. */
void needle__command_query(const needle__workload *workload, needle__buf *out);

/* A build that makes the index include `columns`. */
needle_status needle__command_include(const needle__snapshot *snapshot, const char *const *columns,
                                      size_t count, needle__buf *out, needle_error *err);

/* A job that writes the lake's files, sorted by the key of `spec`, to a place near them, and indexes them.
 * NEEDLE_EUNSUPPORTED says why there is no such command. */
needle_status needle__command_prepare(const needle__snapshot *snapshot, const needle_index_spec *spec,
                                      needle__buf *out, needle_error *err);

/* The same for a table, which is rewritten in place and keeps its index. */
needle_status needle__command_optimize(const needle__snapshot *snapshot, const needle_index_spec *spec,
                                       needle__buf *out, needle_error *err);

#endif
