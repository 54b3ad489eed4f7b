/* What an update decides and checks about its keys and dimensions: before a build scans anything, when it
 * unites the schemas of its files, and when a table's schema changes. */
#ifndef NEEDLE_INDEX_BUILD_KEY_CHECKS_H
#define NEEDLE_INDEX_BUILD_KEY_CHECKS_H

#include "index/build/schema_union.h"
#include "index/build/update_internal.h"

/* The path that a column of the next settings has in the base's schema, or NULL if it is new. */
const needle__path *needle__update_base_path(const needle__update *update,
                                             const needle__indexed_column *column);

/* Adds the spec's new dimensions to an existing index, all of whose files must then be scanned again. `table`
 * is the schema of a table, or NULL. */
needle_status needle__update_add_dimensions(needle__update *update, const needle_index_spec *spec,
                                            const needle__field *table, needle_error *err);

/* Whether the fragment that the update adds may store digests in place of keys. */
bool needle__update_allows_digests(const needle__update *update);

/* Reads the footers of plain files until each new expression has found its columns, and each new included
 * column is found. So a misspelled name fails the build before anything is scanned. */
needle_status needle__update_check_expressions(needle__update *update, const needle__source *source,
                                               needle_error *err);

/* Adds to the united schema `root` the operands that only the base has, and checks that every file has given
 * each expression values of the type that lookups will ask for. */
needle_status needle__update_unite_expressions(needle__update *update, const needle__union *files,
                                               needle__field *root, needle_error *err);

/* Checks that a table still has every operand. If the type of one has changed, all files are scanned again.
 */
needle_status needle__update_follow_expressions(needle__update *update, const needle__field *table,
                                                needle_error *err);

#endif
