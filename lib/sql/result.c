#include "sql/result.h"

#include <inttypes.h>

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "column/render.h"
#include "column/text.h"
#include "sql/wire.h"

enum { DRAIN_BYTES = 64 << 10, TEXT_STEP_ROWS = 256, SMALL_BATCH_BYTES = 1 << 20 };

needle_status needle__sql_result_begin(needle_sql_result *result, needle__bytes message, needle_error *err)
{
    if (result->schema.name)
        return needle__wire_broken(err);
    needle_status st = needle__field_decode(&result->arena, &message, &result->schema, err);
    if (st == NEEDLE_OK)
        st = needle__field_decode(&result->arena, &message, &result->wanted, err);
    if (st == NEEDLE_ENOMEM)
        return st;
    if (st != NEEDLE_OK || result->schema.type != NEEDLE__STRUCT)
        return needle__wire_broken(err);
    if (!needle__field_name_apart(&result->arena, &result->schema) ||
        !needle__wire_view_init(&result->arena, &result->schema, &result->incoming))
        return needle__no_memory(err);
    return NEEDLE_OK;
}

/* Rows may come at twice their final size, which narrowing then halves. */
uint64_t needle__sql_result_room(const needle_sql_result *result)
{
    uint64_t most = result->byte_limit > UINT64_MAX / 2 ? UINT64_MAX : 2 * result->byte_limit;
    return most - result->bytes;
}

needle_status needle__sql_result_too_large(const needle_sql_result *result, needle_error *err)
{
    return needle__fail(err, NEEDLE_ELIMIT,
                        "the result is larger than its limit of %" PRIu64
                        " bytes; ask for fewer rows or columns",
                        result->byte_limit);
}

/* A column of the null type has no buffer, and counts a byte for each row. */
static uint64_t size_of(const needle__column *column)
{
    uint64_t size = column->validity.size + column->offsets.size + column->data.size;
    for (size_t i = 0; i < column->field->child_count; i++)
        size += size_of(&column->children[i]);
    return size > 0 ? size : column->length;
}

needle_status needle__sql_result_add(needle_sql_result *result, needle__bytes message, needle_error *err)
{
    needle__column *rows = &result->incoming;
    if (!result->schema.name || !needle__wire_take_column(&message, rows) || rows->null_count > 0 ||
        !needle__wire_column_is_sound(rows))
        return needle__wire_broken(err);
    uint64_t size = size_of(rows);
    if (rows->length == 0)
        return NEEDLE_OK;
    if (size > needle__sql_result_room(result))
        return needle__sql_result_too_large(result, err);
    result->bytes += size;
    result->rows += rows->length;

    size_t count = result->batch_count;
    if (count == 0 || size_of(&result->batches[count - 1]) + size > SMALL_BATCH_BYTES) {
        if (!NEEDLE__GROW(result->batches, result->batch_capacity, count + 1) || !result->batches)
            return needle__no_memory(err);
        NEEDLE__TRY(needle__column_init(&result->batches[count], &result->schema, err));
        result->batch_count++;
    }
    return needle__column_append_slice(&result->batches[result->batch_count - 1], rows, 0, rows->length, err);
}

needle_status needle__sql_result_finish(needle_sql_result *result, needle_error *err)
{
    if (!result->schema.name)
        return needle__wire_broken(err);
    NEEDLE__TRY(needle__sql_narrow(result, err));
    result->bytes = 0;
    for (size_t i = 0; i < result->batch_count; i++)
        result->bytes += size_of(&result->batches[i]);
    return result->bytes <= result->byte_limit ? NEEDLE_OK : needle__sql_result_too_large(result, err);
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
    needle__buf_text(out, ",\"engine\":\"duckdb\"");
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
    unsigned style = needle__output_json_style(output);
    needle__json_open(text, "columns", '{');
    for (size_t c = 0; c < result->schema.child_count; c++) {
        needle__json_open(text, result->schema.children[c].name, '[');
        for (size_t b = 0; b < result->batch_count; b++) {
            for (size_t row = 0; row < result->batches[b].length; row++) {
                if (b > 0 || row > 0)
                    needle__buf_byte(text, ',');
                needle__text_json_as(&result->batches[b].children[c], row, style, text);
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
    needle_output given, ours;
    needle__buf text = {0};
    NEEDLE__TRY(check_given(result, err));
    NEEDLE__TRY(NEEDLE__OPTIONS(&given, output, err));
    given.struct_size = sizeof given;
    bool as_parquet = given.format == NEEDLE_FORMAT_PARQUET;
    if (as_parquet) /* which no other writer of rows takes */
        given.format = NEEDLE_FORMAT_ARROW;
    NEEDLE__TRY(needle__output_load(&given, &ours, err));
    if (as_parquet)
        return needle__sql_result_write_parquet(result, &ours, err);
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
