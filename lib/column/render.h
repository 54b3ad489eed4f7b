/* Renders batches in any of the five output formats of <needle/format.h>. Output gathers in the caller's
 * buffer, which the caller drains. */
#ifndef NEEDLE_COLUMN_RENDER_H
#define NEEDLE_COLUMN_RENDER_H

#include <needle/format.h>

#include "column/column.h"

typedef struct needle__render needle__render;

/* Copies and checks a caller's needle_output. */
needle_status needle__output_load(const needle_output *theirs, needle_output *out, needle_error *err);

/* Hands the bytes of `buf` to the output, and empties `buf`. Fails if an earlier append to `buf` failed. */
needle_status needle__output_drain(const needle_output *output, needle__buf *buf, needle_error *err);

/* The style for needle__text_json_as() that an output asks for. */
unsigned needle__output_json_style(const needle_output *output);

/* Opens a renderer. NEEDLE_FORMAT_JSON gives only an array of objects. `schema` must outlive the renderer. */
needle_status needle__render_open(const needle__field *schema, const needle_output *output,
                                  needle__render **out, needle_error *err);
needle_status needle__render_rows(needle__render *render, const needle__column *batch, size_t first,
                                  size_t count, needle__buf *out, needle_error *err);

/* Ends the output, which is valid even if it has no rows. The renderer can then start another output. */
needle_status needle__render_end(needle__render *render, needle__buf *out, needle_error *err);
void needle__render_close(needle__render *render);

#endif
