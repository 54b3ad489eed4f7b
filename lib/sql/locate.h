/* Finds the two files that a query needs at run time. Both lie in a folder named `needle`, and the first of
 * these places whose `needle` holds the worker is used:
 *
 *   1. the folder of libneedle.so, or of the program that libneedle.a is linked into;
 *   2. the library folder beside that one, as lib/ lies beside bin/;
 *   3. the folders where the dynamic loader searches for the program's libraries, its run path among them;
 *   4. the library folder of the prefix that the build was configured with.
 *
 * Relative folders are skipped, so the current folder never matters. NEEDLE_SQL_WORKER and NEEDLE_DUCKDB_LIB
 * name other files. */
#ifndef NEEDLE_SQL_LOCATE_H
#define NEEDLE_SQL_LOCATE_H

#include "base/error.h"

/* Gives the path of the worker, and what it should pass to dlopen() to load DuckDB. The caller frees both,
 * which are NULL after a failure. A missing file is NEEDLE_EUNSUPPORTED, and the message says how to get it.
 */
needle_status needle__sql_locate(char **worker, char **duckdb, needle_error *err);

#endif
