/* Reads the header of a CSV file. It finds which line is the header, which character separates the names, and
 * which column of the table each name means. */
#ifndef NEEDLE_INGEST_FILES_CSV_HEADER_H
#define NEEDLE_INGEST_FILES_CSV_HEADER_H

#include "ingest/files/dialect.h"

/* Consumes the input up to the end of the header, and fills in `dialect->csv`. `whole` says that the input
 * ends where `in` ends. The arena must outlive the dialect. */
needle_status needle__csv_header_read(needle__dialect *dialect, needle_text *in, bool whole,
                                      needle__arena *arena, needle_error *err);

#endif
