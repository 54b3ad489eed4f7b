/* information_schema.tables and .columns, made from the tables in reach and nothing else. */
#ifndef NEEDLE_SQL_INFORMATION_H
#define NEEDLE_SQL_INFORMATION_H

#include "sql/visible_tables.h"

/* False if information_schema has no table of this name. */
bool needle__sql_information_table(const char *name, needle__sql_table *out);

/* Appends all rows of such a table to a batch of these of its columns. */
needle_status needle__sql_information_rows(const needle__visible_tables *reach,
                                           const needle__sql_table *table, const size_t *columns,
                                           needle__column *batch, needle_error *err);

#endif
