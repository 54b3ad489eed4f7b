#include "ingest/files/load_text.h"

#include <inttypes.h>

#include "base/memory.h"
#include "base/system.h"
#include "base/utf8.h"
#include "ingest/files/csv.h"
#include "ingest/files/csv_header.h"
#include "ingest/files/csv_value.h"
#include "ingest/files/json_file.h"

enum {
    LARGEST_CHUNK = 512 << 10,
    SMALLEST_CHUNK = 16 << 10,
    LONGEST_HEADER = 1 << 20,
    LONGEST_RECORD_MB = 64,
    HELD_BAD_BYTES = 1 << 20, /* of one chunk's bad rows, which are in order unless there are more */
    SHOWN_TITLE_BYTES = 60,
    CHUNKS_PER_THREAD = 8,
    MOST_CHUNKS = 128, /* in a round */
    /* A chunk's text and its two batches, each of which may outgrow the text, take a quarter of the budget.
     */
    CHUNK_COPIES = 16
};

typedef struct {
    needle__buf text;
    uint64_t line; /* the number of its first line */
    needle__column batches[2];
    needle__buf bad_text; /* of the rows that it has set aside */
    uint64_t bad_count;
} chunk;

typedef struct {
    needle__load *load;
    needle__input *input;
    needle__arena arena;
    needle__dialect dialect;
    bool csv;
    uint64_t line; /* where the input's unread data starts */
    size_t chunk_bytes;
    chunk *chunks;
    size_t capacity;
    size_t to_parse; /* chunks that were cut for this round */
    size_t to_stage; /* chunks that were parsed in the last round */
    size_t filling;  /* which of its batches a chunk fills in this round */
    needle__parse_tools *tools;
    size_t threads;
} loader;

static uint64_t count_lines(const loader *l, const void *text, size_t size)
{
    uint64_t count = 0;
    for (const char *p = text, *end = p + size; (p = memchr(p, l->dialect.newline, (size_t)(end - p))); p++)
        count++;
    return count;
}

static needle_status at_line(uint64_t line, needle_status st, needle_error *err)
{
    bool of_input = st == NEEDLE_EINVAL || st == NEEDLE_EFORBIDDEN || st == NEEDLE_ELIMIT;
    return of_input ? needle__error_prefix(err, st, "line %" PRIu64, line) : st;
}

static needle_status fill(loader *l, size_t size, needle_error *err)
{
    const needle__buf *data = &l->input->data;
    needle_status st = needle__input_fill(l->input, size, err);
    return st == NEEDLE_EINVAL ? at_line(l->line + count_lines(l, data->data, data->size), st, err) : st;
}

static char find_newline(needle_text head)
{
    size_t at = 0;
    while (at < head.size && head.data[at] != '\n' && head.data[at] != '\r')
        at++;
    while (at < head.size && head.data[at] == '\r')
        at++;
    bool alone = at > 0 && at < head.size && head.data[at] != '\n';
    return alone ? '\r' : '\n';
}

/* If the bad line is not UTF-8, that is the cause, whatever the parser has said. */
static needle_status explain_encoding(const loader *l, needle_text in, needle_status st, needle_error *err)
{
    if (st != NEEDLE_EINVAL || !err || in.size == 0)
        return st;
    const char *end = memchr(in.data, l->dialect.newline, in.size);
    if (needle__utf8_valid(in.data, end ? (size_t)(end - in.data) : in.size))
        return st;
    needle_error said = *err;
    return needle__fail(err, st, "%s. The line is not UTF-8; " NEEDLE__ENCODING_ADVICE, said.message);
}

static void warn_of_title(const loader *l)
{
    needle_text title = l->dialect.csv.title;
    const char *name = l->load->bad_rows.input;
    size_t shown = 0;
    while (shown < NEEDLE__MIN(title.size, SHOWN_TITLE_BYTES) && !strchr("\r\n", title.data[shown]))
        shown++;
    while (shown > 0 && shown < title.size && (title.data[shown] & 0xc0) == 0x80)
        shown--;
    if (title.size > 0)
        needle__control_log(&l->load->control, NEEDLE_LOG_WARNING,
                            "%s%sskipped the title above the header in line %" PRIu64 ": \"%.*s\"",
                            name ? name : "", name ? ": " : "", l->line, (int)shown, title.data);
}

/* Bad rows are written in UTF-8. After another encoding, a byte order mark lets them load with the same
 * options. */
static void begin_bad_rows(const loader *l)
{
    needle__bad_rows *bad_rows = &l->load->bad_rows;
    if (bad_rows->path && l->load->options.encoding)
        needle__buf_text(&bad_rows->header, "\xef\xbb\xbf");
    if (bad_rows->on && l->dialect.csv.header.data)
        needle__csv_set_aside_header(&l->dialect, &bad_rows->header);
}

static needle_status read_head(loader *l, needle_error *err)
{
    NEEDLE__TRY(fill(l, l->csv ? LONGEST_HEADER : SMALLEST_CHUNK, err));
    needle_text head = {(const char *)l->input->data.data, l->input->data.size}, rest = head;
    if (head.size == 0)
        return NEEDLE_OK;
    l->dialect.newline = find_newline(head);
    if (!l->csv) {
        needle__json_file_begin(&l->dialect, head);
        return NEEDLE_OK;
    }
    needle_status st = needle__csv_header_read(&l->dialect, &rest, l->input->ended, &l->arena, err);
    l->line += count_lines(l, head.data, head.size - rest.size);
    if (st != NEEDLE_OK)
        return at_line(l->line, explain_encoding(l, rest, st, err), err);
    warn_of_title(l);
    needle__input_drop(l->input, head.size - rest.size);
    return NEEDLE_OK;
}

/* Reads until the input's data starts with whole records, and gives their size; 0 at the end. */
static needle_status find_records(loader *l, size_t *out, needle_error *err)
{
    const size_t longest = (size_t)LONGEST_RECORD_MB << 20;
    needle__buf *data = &l->input->data;
    for (size_t wanted = l->chunk_bytes;; wanted = NEEDLE__MIN(data->size * 2, longest)) {
        NEEDLE__TRY(fill(l, wanted, err));
        *out = data->size;
        if (data->size == 0)
            return NEEDLE_OK;
        size_t whole = l->csv ? needle__csv_whole_records(&l->dialect, (const char *)data->data, data->size)
                              : needle__json_file_whole_records(&l->dialect, (char *)data->data, data->size);
        *out = l->input->ended ? data->size : whole;
        if (*out > 0)
            return NEEDLE_OK;
        if (data->size >= longest)
            return needle__fail(err, NEEDLE_ELIMIT,
                                "line %" PRIu64
                                ": the record is longer than %d MiB, or a quote is not closed",
                                l->line, LONGEST_RECORD_MB);
    }
}

/* A chunk takes the input's buffer, and gives it its own with what follows the records. */
static needle_status cut_chunks(loader *l, needle_error *err)
{
    size_t size, total = 0;
    for (l->to_parse = 0; l->to_parse < l->capacity && total < l->capacity * l->chunk_bytes;
         l->to_parse++, total += size) {
        chunk *c = &l->chunks[l->to_parse];
        NEEDLE__TRY(find_records(l, &size, err));
        if (size == 0)
            break;
        needle__buf rest = c->text;
        if (rest.capacity > (size_t)4 * LARGEST_CHUNK) /* it has held a long record */
            needle__buf_release(&rest);
        rest.size = 0;
        c->text = l->input->data;
        needle__buf_append(&rest, c->text.data + size, c->text.size - size);
        l->input->data = rest;
        NEEDLE__TRY(needle__buf_status(&rest, err));
        c->text.size = size;
        c->line = l->line;
        l->line += count_lines(l, c->text.data, size);
    }
    return NEEDLE_OK;
}

static needle_status hand_over_bad_rows(const loader *l, chunk *c, needle_error *err)
{
    uint64_t count = c->bad_count;
    c->bad_count = 0;
    return needle__bad_rows_add(&l->load->bad_rows, &c->bad_text, count, err);
}

/* Sets aside the record at the front of `in` and consumes it, or else fails with its reason. */
static needle_status set_aside(const loader *l, chunk *c, needle__parse_tools *tools, needle_text *in,
                               needle_error *why, needle_error *err)
{
    needle_text record = {in->data, 0};
    if (why->status == NEEDLE_EINVAL && l->load->bad_rows.on && !tools->whole_file)
        record.size = l->csv ? needle__csv_bad_record_size(&l->dialect, &tools->cell, *in)
                             : needle__json_file_bad_record_size(&l->dialect, *in);
    if (record.size == 0) {
        if (err)
            *err = *why;
        return why->status;
    }
    const char *reason = needle__bad_rows_reason(&l->load->bad_rows, why);
    if (l->csv)
        needle__csv_set_aside(&l->dialect, record, reason, &c->bad_text);
    else
        needle__json_file_set_aside(record, reason, &c->bad_text);
    c->bad_count++;
    *in = needle__substring_from(*in, record.size);
    return c->bad_text.size < HELD_BAD_BYTES ? NEEDLE_OK : hand_over_bad_rows(l, c, err);
}

static needle_status parse_records(const loader *l, chunk *c, needle__parse_tools *tools, bool row_by_row,
                                   needle_error *err)
{
    const needle__row_validator *validator = &l->load->validator;
    needle__column *batch = &c->batches[l->filling];
    needle__computed_columns *computed_columns = needle__json_rows_computed_columns(tools->json);
    const char *counted = (const char *)c->text.data, *end = counted + c->text.size;
    needle_text in = {counted, c->text.size};
    needle_error why;
    computed_columns->row_by_row = row_by_row;
    for (uint64_t line = c->line;;) {
        why.status =
            (l->csv ? needle__csv_parse : needle__json_file_parse)(&l->dialect, tools, &in, batch, &why);
        if (why.status == NEEDLE_OK)
            break;
        needle_text record = {tools->record, (size_t)(end - tools->record)};
        line += count_lines(l, counted, (size_t)(record.data - counted));
        counted = record.data;
        if (in.data < record.data)
            in = record;
        explain_encoding(l, in, why.status, &why);
        at_line(line + count_lines(l, counted, (size_t)(in.data - counted)), why.status, &why);
        in = record;
        NEEDLE__TRY(set_aside(l, c, tools, &in, &why, err));
    }
    size_t row;
    return needle__computed_columns_fill_batch(computed_columns, validator->table, &validator->visible, batch,
                                               &row, err);
}

/* Columns are computed for a whole chunk. Where that fails, it is parsed again to find the first bad line. */
static needle_status parse_chunk(const loader *l, chunk *c, needle__parse_tools *tools, needle_error *err)
{
    needle__column *batch = &c->batches[l->filling];
    bool computes = l->load->validator.table->computed_count > 0, sets_aside = l->load->bad_rows.on;
    if (!tools->json)
        NEEDLE__TRY(needle__json_rows_open(&l->load->validator, &tools->json, err));
    if (!batch->field)
        NEEDLE__TRY(needle__column_init(batch, &l->load->validator.table->stored, err));
    needle_status st = parse_records(l, c, tools, computes && sets_aside, err);
    if (st != NEEDLE_EINVAL || !computes || sets_aside)
        return st;
    needle__column_clear(batch);
    return parse_records(l, c, tools, true, err);
}

static needle_status run_task(void *context, size_t task, size_t worker, needle_error *err)
{
    const loader *l = context;
    if (task > 0)
        return parse_chunk(l, &l->chunks[task - 1], &l->tools[worker], err);
    for (size_t i = 0; i < l->to_stage; i++) {
        needle__column *batch = &l->chunks[i].batches[!l->filling];
        NEEDLE__TRY(needle__load_add(l->load, batch, err));
        if (needle__column_bytes(batch) > (size_t)4 * LARGEST_CHUNK)
            needle__column_release(batch);
        else
            needle__column_clear(batch);
    }
    return NEEDLE_OK;
}

static needle_status run_rounds(loader *l, needle_error *err)
{
    const needle__load *load = l->load;
    do {
        l->to_stage = l->to_parse;
        l->filling = !l->filling;
        NEEDLE__TRY(needle__control_check(&load->control, err));
        NEEDLE__TRY(cut_chunks(l, err));
        size_t threads = NEEDLE__MIN(l->threads, l->to_parse + (l->to_stage > 0));
        NEEDLE__TRY(needle__parallel(1 + l->to_parse, NEEDLE__MAX(threads, 1), run_task, l, err));
        for (size_t i = 0; i < l->to_parse; i++)
            NEEDLE__TRY(hand_over_bad_rows(l, &l->chunks[i], err));
        needle__control_progress(&load->control, "read", load->bytes_read + l->input->bytes_read,
                                 load->bytes_expected);
    } while (l->to_parse > 0);
    if (l->dialect.json.in_array)
        return needle__fail(err, NEEDLE_EINVAL, "line %" PRIu64 ": the text ends before its array does",
                            l->line);
    return needle__csv_value_check_columns(&l->dialect, err);
}

static needle_status size_rounds(loader *l, needle_error *err)
{
    const needle_ingest_options *o = &l->load->options;
    /* A short record can stand for a row with a null in each of many columns. */
    size_t copies = CHUNK_COPIES + l->load->validator.table->stored.child_count;
    size_t round_bytes = o->memory_bytes / copies;
    l->capacity = NEEDLE__MIN(o->threads * CHUNKS_PER_THREAD, MOST_CHUNKS);
    l->chunk_bytes = NEEDLE__MIN(NEEDLE__MAX(round_bytes / l->capacity, SMALLEST_CHUNK), LARGEST_CHUNK);
    l->capacity = NEEDLE__MIN(l->capacity, round_bytes / l->chunk_bytes + 1);
    l->chunks = needle__arena_alloc(&l->arena, l->capacity, sizeof *l->chunks);
    l->threads = NEEDLE__MIN(o->threads, l->capacity + 1);
    l->tools = needle__arena_alloc(&l->arena, l->threads, sizeof *l->tools);
    return l->chunks && l->tools ? NEEDLE_OK : needle__no_memory(err);
}

static void release(loader *l)
{
    for (size_t i = 0; l->chunks && i < l->capacity; i++) {
        needle__buf_release(&l->chunks[i].text);
        needle__buf_release(&l->chunks[i].bad_text);
        needle__column_release(&l->chunks[i].batches[0]);
        needle__column_release(&l->chunks[i].batches[1]);
    }
    for (size_t i = 0; l->tools && i < l->threads; i++) {
        needle__json_rows_close(l->tools[i].json);
        needle__buf_release(&l->tools[i].room.spill);
        needle__buf_release(&l->tools[i].cell);
        needle__buf_release(&l->tools[i].scratch);
    }
    needle__arena_release(&l->arena);
}

needle_status needle__load_text(needle__load *load, needle__input *input, needle_ingest_format format,
                                needle_error *err)
{
    loader l = {.load = load,
                .input = input,
                .dialect = {.validator = &load->validator,
                            .flags = load->options.flags,
                            .now_ms = load->now_ms,
                            .newline = '\n',
                            .csv.syntax = {(char)load->options.separator,
                                           load->options.flags & NEEDLE_INGEST_UNQUOTED}},
                .csv = format == NEEDLE_INGEST_CSV,
                .line = 1};
    needle_status st = size_rounds(&l, err);
    if (st == NEEDLE_OK)
        st = read_head(&l, err);
    begin_bad_rows(&l);
    if (st == NEEDLE_OK)
        st = run_rounds(&l, err);
    release(&l);
    return st;
}
