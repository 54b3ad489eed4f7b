/* Writes JSON and CSV, and hands the other formats to ipc.c and terminal.c. */
#include "column/render.h"

#include "base/json.h"
#include "base/memory.h"
#include "base/options.h"
#include "column/arrow.h"
#include "column/ipc.h"
#include "column/terminal.h"
#include "column/text.h"

enum { DRAIN_BYTES = 64 << 10, TEXT_STEP_ROWS = 256, KNOWN_FLAGS = NEEDLE_OUTPUT_INT64_AS_STRING * 2 - 1 };

struct needle__render {
    const needle__field *schema;
    needle_format format;
    unsigned json_style;
    bool raw;
    bool started;
    bool has_rows;
    needle__buf names;        /* JSON: what precedes each column's value, after its size */
    needle__column some_rows; /* Arrow: part of a batch */
    needle__terminal table;
};

needle_status needle__output_load(const needle_output *theirs, needle_output *out, needle_error *err)
{
    NEEDLE__TRY(NEEDLE__OPTIONS(out, theirs, err));
    if (!out->write)
        return needle__fail(err, NEEDLE_EINVAL, "the output has no write function");
    if (out->format > NEEDLE_FORMAT_ARROW)
        return needle__fail(err, NEEDLE_EINVAL, "there is no output format %u", out->format);
    NEEDLE__TRY(needle__flags_check(out->flags, KNOWN_FLAGS, err));
    return NEEDLE_OK;
}

needle_status needle__output_drain(const needle_output *output, needle__buf *buf, needle_error *err)
{
    NEEDLE__TRY(needle__buf_status(buf, err));
    int code = buf->size > 0 ? output->write(output->context, buf->data, buf->size) : 0;
    buf->size = 0;
    if (code == 0)
        return NEEDLE_OK;
    char scratch[128];
    return needle__fail(err, NEEDLE_EIO, "cannot write the output: %s",
                        strerror_r(code, scratch, sizeof scratch));
}

unsigned needle__output_json_style(const needle_output *output)
{
    unsigned style = output->format == NEEDLE_FORMAT_JSONL ? NEEDLE__JSON_EMBEDDED : 0;
    return output->flags & NEEDLE_OUTPUT_INT64_AS_STRING ? style | NEEDLE__JSON_INT64_AS_STRING : style;
}

static void prepare_names(needle__render *render)
{
    needle__buf name = {0};
    for (size_t i = 0; i < render->schema->child_count; i++) {
        const char *text = render->schema->children[i].name;
        name.size = 0;
        needle__buf_text(&name, i > 0 ? "," : "");
        needle__json_quote(&name, text, strlen(text));
        needle__buf_byte(&name, ':');
        needle__buf_sized(&render->names, name.data, name.size);
    }
    render->names.failed |= name.failed;
    needle__buf_release(&name);
}

needle_status needle__render_open(const needle__field *schema, const needle_output *output,
                                  needle__render **out, needle_error *err)
{
    needle__render *render = needle__calloc(1, sizeof *render);
    *out = NULL;
    if (!render)
        return needle__no_memory(err);
    render->schema = render->table.schema = schema;
    render->format = (needle_format)output->format;
    render->json_style = needle__output_json_style(output);
    render->raw = output->flags & NEEDLE_OUTPUT_RAW_CSV;
    if (render->format == NEEDLE_FORMAT_JSON || render->format == NEEDLE_FORMAT_JSONL)
        prepare_names(render);
    if (render->names.failed) {
        needle__render_close(render);
        return needle__no_memory(err);
    }
    *out = render;
    return NEEDLE_OK;
}

void needle__render_close(needle__render *render)
{
    if (!render)
        return;
    needle__buf_release(&render->names);
    needle__column_release(&render->some_rows);
    needle__terminal_release(&render->table);
    free(render);
}

static void json_row(needle__render *render, const needle__column *batch, size_t row, needle__buf *out)
{
    needle__bytes names = needle__buf_bytes(&render->names), name;
    if (render->has_rows && render->format == NEEDLE_FORMAT_JSON)
        needle__buf_byte(out, ',');
    render->has_rows = true;
    needle__buf_byte(out, '{');
    for (size_t i = 0; needle__bytes_sized(&names, &name); i++) {
        needle__buf_append(out, name.next, name.left);
        needle__text_json_as(&batch->children[i], row, render->json_style, out);
    }
    needle__buf_append(out, "}\n", render->format == NEEDLE_FORMAT_JSONL ? 2 : 1);
}

static bool starts_formula(uint8_t c)
{
    return c == '=' || c == '+' || c == '-' || c == '@' || c == '\t' || c == '\r';
}

/* Guards and quotes, in place, the text that `out` holds from `start` on. Semicolons and tabs are quoted too,
 * because some spreadsheets split at them, and so is text with a blank at an end, which readers trim. */
static void csv_finish_text(const needle__render *render, size_t start, needle__buf *out)
{
    static const bool special[256] = {['"'] = 1, [','] = 1, [';'] = 1, ['\t'] = 1, ['\n'] = 1, ['\r'] = 1};
    size_t end = out->size, quotes = 0;
    bool quoted = end == start, guarded = !render->raw && end > start && starts_formula(out->data[start]);
    quoted = quoted || needle__is_padded((needle__bytes){out->data + start, end - start});
    for (size_t i = start; i < end; i++) {
        quoted |= special[out->data[i]];
        quotes += out->data[i] == '"';
    }
    if (!(quoted || guarded) || !needle__buf_extend(out, quotes + (quoted ? 2 : 0) + guarded))
        return;
    uint8_t *p = out->data + out->size;
    if (quoted)
        *--p = '"';
    for (size_t i = end; i-- > start;) {
        *--p = out->data[i];
        if (*p == '"')
            *--p = '"';
    }
    if (guarded)
        *--p = '\'';
    if (quoted)
        *--p = '"';
}

static void csv_header(const needle__render *render, needle__buf *out)
{
    for (size_t i = 0; i < render->schema->child_count; i++) {
        needle__buf_text(out, i > 0 ? "," : "");
        size_t start = out->size;
        needle__buf_text(out, render->schema->children[i].name);
        csv_finish_text(render, start, out);
    }
    needle__buf_text(out, "\r\n");
}

static void csv_row(const needle__render *render, const needle__column *batch, size_t row, needle__buf *out)
{
    for (size_t i = 0; i < render->schema->child_count; i++) {
        const needle__column *column = &batch->children[i];
        if (i > 0)
            needle__buf_byte(out, ',');
        size_t start = out->size;
        needle__text_format(column, row, out);
        if (column->field->type >= NEEDLE__UTF8 && !needle__column_is_null(column, row))
            csv_finish_text(render, start, out);
    }
    needle__buf_text(out, "\r\n");
}

static needle_status arrow_rows(needle__render *render, const needle__column *batch, size_t first,
                                size_t count, needle__buf *out, needle_error *err)
{
    if (count == batch->length)
        return needle__ipc_batch(batch, out, err);
    if (!render->some_rows.field)
        NEEDLE__TRY(needle__column_init(&render->some_rows, render->schema, err));
    needle__column_clear(&render->some_rows);
    NEEDLE__TRY(needle__column_append_slice(&render->some_rows, batch, first, count, err));
    return needle__ipc_batch(&render->some_rows, out, err);
}

static needle_status begin(needle__render *render, needle__buf *out, needle_error *err)
{
    if (render->started)
        return NEEDLE_OK;
    render->started = true;
    if (render->format == NEEDLE_FORMAT_JSON)
        needle__buf_byte(out, '[');
    else if (render->format == NEEDLE_FORMAT_CSV)
        csv_header(render, out);
    return render->format == NEEDLE_FORMAT_ARROW ? needle__ipc_schema(render->schema, out, err) : NEEDLE_OK;
}

needle_status needle__render_rows(needle__render *render, const needle__column *batch, size_t first,
                                  size_t count, needle__buf *out, needle_error *err)
{
    if (count == 0)
        return NEEDLE_OK;
    NEEDLE__TRY(begin(render, out, err));
    if (render->format == NEEDLE_FORMAT_TABLE)
        return needle__terminal_rows(&render->table, batch, first, count, out, err);
    if (render->format == NEEDLE_FORMAT_ARROW)
        return arrow_rows(render, batch, first, count, out, err);
    for (size_t row = first; row < first + count && !out->failed; row++) {
        if (render->format == NEEDLE_FORMAT_CSV)
            csv_row(render, batch, row, out);
        else
            json_row(render, batch, row, out);
    }
    return needle__buf_status(out, err);
}

needle_status needle__render_end(needle__render *render, needle__buf *out, needle_error *err)
{
    NEEDLE__TRY(begin(render, out, err));
    render->started = render->has_rows = false;
    if (render->format == NEEDLE_FORMAT_TABLE)
        return needle__terminal_end(&render->table, out, err);
    if (render->format == NEEDLE_FORMAT_JSON)
        needle__buf_byte(out, ']');
    else if (render->format == NEEDLE_FORMAT_ARROW)
        needle__ipc_end(out);
    return needle__buf_status(out, err);
}

static needle_status write_batches(needle__batches batches, needle__render *render,
                                   const needle_output *output, needle__buf *buf, needle_error *err)
{
    bool is_json = output->format == NEEDLE_FORMAT_JSON;
    size_t step = output->format == NEEDLE_FORMAT_ARROW ? SIZE_MAX : TEXT_STEP_ROWS;
    needle__buf_text(buf, is_json ? "{\"rows\":" : "");
    for (;;) {
        needle__column *batch;
        NEEDLE__TRY(batches.next(batches.self, &batch, err));
        if (!batch)
            break;
        for (size_t row = 0, count; row < batch->length; row += count) {
            count = NEEDLE__MIN(step, batch->length - row);
            NEEDLE__TRY(needle__render_rows(render, batch, row, count, buf, err));
            if (buf->size >= DRAIN_BYTES)
                NEEDLE__TRY(needle__output_drain(output, buf, err));
        }
    }
    NEEDLE__TRY(needle__render_end(render, buf, err));
    needle__buf_text(buf, is_json ? "}\n" : "");
    return needle__output_drain(output, buf, err);
}

needle_status needle_stream_write(struct ArrowArrayStream *stream, const needle_output *output,
                                  needle_error *err)
{
    needle__batches batches;
    needle_output ours;
    needle__render *render = NULL;
    needle__buf buf = {0};

    NEEDLE__TRY(needle__arrow_import_stream(stream, &batches, err));
    needle_status st = needle__output_load(output, &ours, err);
    if (st == NEEDLE_OK)
        st = needle__render_open(batches.schema, &ours, &render, err);
    if (st == NEEDLE_OK)
        st = write_batches(batches, render, &ours, &buf, err);
    needle__buf_release(&buf);
    needle__render_close(render);
    batches.close(batches.self);
    return st;
}
