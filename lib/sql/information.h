/* Builds information_schema.tables and information_schema.columns from the tables that the query may see. */
#ifndef NEEDLE_SQL_INFORMATION_H
#define NEEDLE_SQL_INFORMATION_H

#include "sql/visible_tables.h"

/* *out is NULL if information_schema has no table of this name. */
needle_status needle__sql_information_find(needle__visible_tables *visible, const char *name,
                                           const needle__sql_table **out, needle_error *err);

/* Appends all rows of such a table to a batch of these of its columns. */
needle_status needle__sql_information_rows(const needle__visible_tables *visible,
                                           const needle__sql_table *table, const size_t *columns,
                                           needle__column *batch, needle_error *err);

#endif
