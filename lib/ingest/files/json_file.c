#include "ingest/files/json_file.h"

#include "base/json.h"
#include "base/json_tokens.h"
#include "base/memory.h"

static size_t leading_space(needle_text text)
{
    size_t count = 0;
    while (count < text.size && needle__json_is_space(text.data[count]))
        count++;
    return count;
}

/* The size of the JSON value at the front of `text`, whatever its strings hold; 0 if it is malformed. */
static size_t value_size(needle_text text)
{
    needle__json_cursor in = {.next = text.data, .end = text.data + text.size, .lenient = true};
    bool passed = needle__json_skip(&in);
    needle__buf_release(&in.unescaped);
    return passed ? (size_t)(in.next - text.data) : 0;
}

static needle_text first_line(const needle__dialect *dialect, needle_text text)
{
    const char *end = memchr(text.data, dialect->newline, text.size);
    return (needle_text){text.data, end ? (size_t)(end - text.data) : text.size};
}

/* Whether another object follows the value at the front of a line. */
static bool is_followed(needle_text line, size_t size)
{
    needle_text rest = needle__substring_from(line, size);
    size_t gap = leading_space(rest);
    return size > 0 && gap < rest.size && rest.data[gap] == '{';
}

/* Whether an object that starts in the first line goes on in the next, and is well formed. */
static bool spans_lines(needle_text head, size_t line_size)
{
    size_t at = 0;
    while (at < line_size && head.data[at] == '{') {
        size_t size = value_size(needle__substring_from(head, at));
        if (size == 0 || at + size > line_size)
            return size > 0;
        at += size;
        at += leading_space(needle__substring_from(head, at));
    }
    return false;
}

void needle__json_file_begin(needle__dialect *dialect, needle_text head)
{
    head = needle__substring_from(head, leading_space(head));
    if (head.size == 0)
        return;
    needle_text line = first_line(dialect, head), rest = needle__substring_from(line, 1);
    bool indented = line.size < head.size && leading_space(rest) == rest.size;
    bool unbroken = line.size == head.size && is_followed(line, value_size(line));
    dialect->json.free_form = head.data[0] == '[' || (head.data[0] == '{' && (indented || unbroken)) ||
                              spans_lines(head, line.size);
}

static size_t whole_free_form_records(needle__dialect *dialect, char *text, size_t size)
{
    size_t at = dialect->json.scanned, depth = dialect->json.depth, whole = 0;
    bool in_string = dialect->json.in_string;
    for (; at < size; at++) {
        char c = text[at];
        if (in_string) {
            at += c == '\\';
            in_string = c != '"';
        } else if (c == '"') {
            in_string = true;
        } else if (depth == 0 && (dialect->json.in_array ? c == ',' || c == ']' : c == '[')) {
            dialect->json.in_array = c != ']';
            text[at] = ' ';
            whole = at + 1;
        } else if (c == '{' || c == '[') {
            depth++;
        } else if ((c == '}' || c == ']') && depth > 0 && --depth == 0) {
            whole = at + 1;
        }
    }
    dialect->json.scanned = at - whole;
    dialect->json.depth = depth;
    dialect->json.in_string = in_string;
    return whole;
}

size_t needle__json_file_whole_records(needle__dialect *dialect, char *text, size_t size)
{
    if (dialect->json.free_form)
        return whole_free_form_records(dialect, text, size);
    const char *last = memrchr(text, dialect->newline, size);
    return last ? (size_t)(last - text) + 1 : 0;
}

static needle_status parse_objects(const needle__dialect *dialect, needle__parse_tools *tools,
                                   needle_text *in, needle__column *batch, needle_error *err)
{
    bool in_line = !dialect->json.free_form;
    for (size_t gap; in->size > 0 && (gap = leading_space(*in)) < in->size;) {
        tools->record = in->data + gap;
        needle_text object = needle__substring_from(*in, in_line ? 0 : gap);
        needle__bytes rest = {(const uint8_t *)object.data, object.size};
        needle_status st = needle__json_rows_next(tools->json, &rest, in_line, dialect->now_ms, batch, err);
        *in = needle__substring_from(*in, in->size - rest.left);
        NEEDLE__TRY(st);
    }
    return NEEDLE_OK;
}

needle_status needle__json_file_parse(const needle__dialect *dialect, needle__parse_tools *tools,
                                      needle_text *in, needle__column *batch, needle_error *err)
{
    if (dialect->json.free_form)
        return parse_objects(dialect, tools, in, batch, err);
    while (in->size > 0) {
        needle_text line = first_line(dialect, *in);
        size_t used = NEEDLE__MIN(line.size + 1, in->size);
        NEEDLE__TRY(parse_objects(dialect, tools, &line, batch, err));
        *in = needle__substring_from(*in, used);
    }
    return NEEDLE_OK;
}

size_t needle__json_file_bad_record_size(const needle__dialect *dialect, needle_text in)
{
    if (dialect->json.free_form)
        return value_size(in);
    needle_text line = first_line(dialect, in);
    size_t size = value_size(line);
    return is_followed(line, size) ? size : line.size;
}

/* The reason becomes the object's first member, and the record one line. */
void needle__json_file_set_aside(needle_text record, const char *reason, needle__buf *out)
{
    needle_text members = needle__substring_from(record, record.size > 0 && record.data[0] == '{');
    members = needle__substring_from(members, leading_space(members));
    while (members.size > 0 && needle__json_is_space(members.data[members.size - 1]))
        members.size--;
    needle__buf_text(out, "{\"" NEEDLE__REASON_COLUMN "\":");
    needle__json_quote(out, reason, strlen(reason));
    needle__buf_text(out, members.size > 0 && members.data[0] == '}' ? "" : ",");
    for (size_t i = 0; i < members.size; i++) {
        char c = members.data[i];
        needle__buf_byte(out, c == '\n' || c == '\r' ? ' ' : (uint8_t)c);
    }
    needle__buf_byte(out, '\n');
}
