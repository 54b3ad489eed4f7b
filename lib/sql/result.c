#include "sql/result.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/memory.h"
#include "column/render.h"
#include "column/text.h"

enum { DRAIN_BYTES = 64 << 10, TEXT_STEP_ROWS = 256, SMALL_BATCH_BYTES = 1 << 20 };

needle_status needle__sql_emit_schema(const needle__sql_job *job, const needle__field *schema,
                                      const needle__field **kept, needle_error *err)
{
    needle_sql_result *result = job->result;
    *kept = &result->schema;
    return needle__field_copy(&result->arena, schema, &result->schema) &&
                   needle__field_name_apart(&result->arena, &result->schema)
               ? NEEDLE_OK
               : needle__no_memory(err);
}

needle_status needle__sql_check_room(const needle__sql_job *job, uint64_t bytes, needle_error *err)
{
    const needle_sql_result *result = job->result;
    if (bytes <= result->byte_limit - result->bytes)
        return NEEDLE_OK;
    return needle__fail(err, NEEDLE_ELIMIT,
                        "the result is larger than its limit of %" PRIu64
                        " bytes; ask for fewer rows or columns",
                        result->byte_limit);
}

static void exchange_buffers(needle__column *a, needle__column *b)
{
    needle__column was = *a;
    *a =
        (needle__column){was.field, b->length, b->null_count, b->validity, b->offsets, b->data, was.children};
    *b = (needle__column){b->field,    was.length, was.null_count, was.validity,
                          was.offsets, was.data,   b->children};
    for (size_t i = 0; i < a->field->child_count; i++)
        exchange_buffers(&a->children[i], &b->children[i]);
}

needle_status needle__sql_emit(const needle__sql_job *job, needle__column *batch, needle_error *err)
{
    needle_sql_result *result = job->result;
    size_t size = needle__column_bytes(batch);
    if (batch->length == 0)
        return NEEDLE_OK;
    uint64_t bytes = NEEDLE__MAX(size, batch->length); /* a column of the null type has no buffer */
    NEEDLE__TRY(needle__sql_check_room(job, bytes, err));
    result->bytes += bytes;
    result->rows += batch->length;

    needle__column *last = result->batch_count > 0 ? &result->batches[result->batch_count - 1] : NULL;
    if (last && needle__column_bytes(last) + size <= SMALL_BATCH_BYTES) {
        NEEDLE__TRY(needle__column_append_slice(last, batch, 0, batch->length, err));
        needle__column_clear(batch);
        return NEEDLE_OK;
    }
    if (!NEEDLE__GROW(result->batches, result->batch_capacity, result->batch_count + 1) || !result->batches)
        return needle__no_memory(err);
    NEEDLE__TRY(needle__column_init(&result->batches[result->batch_count], &result->schema, err));
    exchange_buffers(&result->batches[result->batch_count++], batch);
    return NEEDLE_OK;
}

void needle_sql_result_close(needle_sql_result *result)
{
    if (!result)
        return;
    for (size_t i = 0; i < result->batch_count; i++)
        needle__column_release(&result->batches[i]);
    free(result->batches);
    needle__arena_release(&result->arena);
    free(result);
}

static needle_status check_given(const needle_sql_result *result, needle_error *err)
{
    return result ? NEEDLE_OK : needle__fail(err, NEEDLE_EINVAL, "the result is NULL");
}

/* A report is these two, and the rows may go between them. */
static void report_head(const needle_sql_result *result, needle__buf *out)
{
    needle__json_open(out, NULL, '{');
    needle__field_report(&result->schema, out);
    needle__json_uint(out, "row_count", result->rows);
}

static void report_tail(const needle_sql_result *result, needle__buf *out)
{
    needle__buf_printf(out, ",\"engine\":\"%s\"", result->engine);
    needle__json_open(out, "timings", '{');
    needle__json_thousandths(out, "total_ms", result->elapsed_ns / 1000);
    needle__json_close(out, '}');
    needle__json_open(out, "totals", '{');
    needle__json_uint(out, "rows_scanned", result->totals.rows);
    needle__json_uint(out, "files_touched", result->totals.files);
    needle__json_uint(out, "bytes_ranged", result->totals.bytes);
    needle__json_uint(out, "requests", result->totals.requests);
    needle__buf_text(out, "}}");
}

needle_status needle_sql_result_report(needle_sql_result *result, char **report, needle_error *err)
{
    needle__buf json = {0};
    NEEDLE__REQUIRE(report, err);
    *report = NULL;
    NEEDLE__TRY(check_given(result, err));
    report_head(result, &json);
    report_tail(result, &json);
    return needle__buf_finish(&json, report, err);
}

static needle_status drain_if_full(const needle_output *output, needle__buf *text, needle_error *err)
{
    return text->size >= DRAIN_BYTES ? needle__output_drain(output, text, err) : NEEDLE_OK;
}

static needle_status write_columns(const needle_sql_result *result, const needle_output *output,
                                   needle__buf *text, needle_error *err)
{
    needle__json_open(text, "columns", '{');
    for (size_t c = 0; c < result->schema.child_count; c++) {
        needle__json_open(text, result->schema.children[c].name, '[');
        for (size_t b = 0; b < result->batch_count; b++) {
            for (size_t row = 0; row < result->batches[b].length; row++) {
                if (b > 0 || row > 0)
                    needle__buf_byte(text, ',');
                needle__text_json(&result->batches[b].children[c], row, text);
                NEEDLE__TRY(drain_if_full(output, text, err));
            }
        }
        needle__json_close(text, ']');
    }
    needle__json_close(text, '}');
    return NEEDLE_OK;
}

static needle_status write_rows(const needle_sql_result *result, const needle_output *output,
                                needle__buf *text, needle_error *err)
{
    size_t step = output->format == NEEDLE_FORMAT_ARROW ? SIZE_MAX : TEXT_STEP_ROWS;
    needle__render *render;
    needle_status st = needle__render_open(&result->schema, output, &render, err);
    for (size_t b = 0; st == NEEDLE_OK && b < result->batch_count; b++) {
        const needle__column *batch = &result->batches[b];
        for (size_t row = 0, count; st == NEEDLE_OK && row < batch->length; row += count) {
            count = NEEDLE__MIN(step, batch->length - row);
            st = needle__render_rows(render, batch, row, count, text, err);
            if (st == NEEDLE_OK)
                st = drain_if_full(output, text, err);
        }
    }
    if (st == NEEDLE_OK)
        st = needle__render_end(render, text, err);
    needle__render_close(render);
    return st;
}

static needle_status write_json(const needle_sql_result *result, const needle_output *output,
                                needle__buf *text, needle_error *err)
{
    bool by_row = output->flags & NEEDLE_OUTPUT_JSON_ROWS;
    report_head(result, text);
    if (by_row)
        needle__json_next(text, "rows");
    NEEDLE__TRY((by_row ? write_rows : write_columns)(result, output, text, err));
    report_tail(result, text);
    needle__buf_byte(text, '\n');
    return NEEDLE_OK;
}

needle_status needle_sql_result_write(needle_sql_result *result, const needle_output *output,
                                      needle_error *err)
{
    needle_output ours;
    needle__buf text = {0};
    NEEDLE__TRY(check_given(result, err));
    NEEDLE__TRY(needle__output_load(output, &ours, err));
    needle_status st =
        (ours.format == NEEDLE_FORMAT_JSON ? write_json : write_rows)(result, &ours, &text, err);
    if (st == NEEDLE_OK)
        st = needle__output_drain(&ours, &text, err);
    needle__buf_release(&text);
    return st;
}

static needle_status next_batch(void *self, needle__column **batch, needle_error *err)
{
    needle_sql_result *result = self;
    (void)err;
    *batch = result->next_batch < result->batch_count ? &result->batches[result->next_batch++] : NULL;
    return NEEDLE_OK;
}

static void close_result(void *self)
{
    needle_sql_result_close(self);
}

needle_status needle_sql_result_stream(needle_sql_result *result, struct ArrowArrayStream *out,
                                       needle_error *err)
{
    if (!out)
        needle_sql_result_close(result);
    NEEDLE__REQUIRE(out, err);
    *out = (struct ArrowArrayStream){0};
    NEEDLE__TRY(check_given(result, err));
    return needle__arrow_export_stream((needle__batches){&result->schema, result, next_batch, close_result},
                                       out, err);
}
