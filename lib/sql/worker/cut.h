/* Cutting a subquery out of a statement, so that each of the two parts can run with its own parameters. */
#ifndef NEEDLE_SQL_WORKER_CUT_H
#define NEEDLE_SQL_WORKER_CUT_H

#include "sql/worker/stand_in.h"

/* Gives each positional parameter a name, since positions would shift when the statement is cut. The name is
 * its number in quotes, so that DuckDB names the columns of the result as before. */
needle_status needle__duck_cut_name_params(needle__arena *arena, needle__duck_statement *statement,
                                           needle_error *err);

/* Makes a statement of `text`, with those parameters of `whole` that the text uses. Releases `text`. */
needle_status needle__duck_cut_part(needle__arena *arena, const needle__duck_statement *whole,
                                    needle__buf *text, needle__duck_statement *out, needle_error *err);

#endif
