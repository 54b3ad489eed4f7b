/* Finds and parses the records of a JSON file. The file holds JSON Lines, or one of the "free forms" that
 * people save instead: one array of objects, or a series of objects that are indented or have nothing between
 * them.
 */
#ifndef NEEDLE_INGEST_FILES_JSON_FILE_H
#define NEEDLE_INGEST_FILES_JSON_FILE_H

#include "ingest/files/dialect.h"

/* Decides from `head`, the start of the input, whether the file is in a free form. */
void needle__json_file_begin(needle__dialect *dialect, needle_text head);

/* Gives the size in bytes of the whole records at the front of `text`, which the caller then takes away. An
 * outer array's brackets and commas are overwritten with spaces, which leaves only objects to parse. */
size_t needle__json_file_whole_records(needle__dialect *dialect, char *text, size_t size);

/* Appends all the records of `in` to the batch. After a failure, `in` starts at the fault. */
needle_status needle__json_file_parse(const needle__dialect *dialect, needle__parse_tools *tools,
                                      needle_text *in, needle__column *batch, needle_error *err);

/* Gives the size in bytes of the bad record at the front of `in`, or 0 if the record's end is uncertain. */
size_t needle__json_file_bad_record_size(const needle__dialect *dialect, needle_text in);

/* Appends a bad record and its reason to `out`, as one line that loads once the record is mended. */
void needle__json_file_set_aside(needle_text record, const char *reason, needle__buf *out);

#endif
