/* The schema is compiled to a tree of nodes, one for each field. Events nearly always list their members in
 * the same order, so each node remembers which member came after it, and that name is tried first. */
#include "ingest/rows/json_rows.h"

#include "base/json.h"
#include "base/json_tokens.h"
#include "base/memory.h"
#include "ingest/rows/substring.h"
#include "lake/write/append.h"

enum { SHOWN_BYTES = 100 };

typedef struct node {
    const char *name;    /* NULL if the writer cannot give the column */
    const char *path;    /* for messages */
    needle_text label;   /* the name as JSON, with its colon */
    uint64_t label_word; /* the first eight bytes of the label */
    struct node *children;
    struct node *first;     /* the child that the last object began with */
    struct node *following; /* the sibling that last came after this one */
} node;

struct needle__json_rows {
    const needle__row_validator *validator;
    needle__arena arena;
    node root;
    node *outranked; /* the columns that Hive folders give, linked by `following` */
    needle__json_cursor in;
    const char *start;
    const node *blamed; /* the innermost node that failed */
    needle__scalar_room room;
    needle__buf scratch;
    needle__computed_columns computed_columns;
    needle__column salvaged; /* a row of `stored`, once there has been a bad event */
};

static const char *keep_scratch(needle__json_rows *p)
{
    return p->scratch.failed ? NULL : needle__arena_copy(&p->arena, p->scratch.data, p->scratch.size);
}

static bool compile(needle__json_rows *p, node *parent, const needle__field *field)
{
    parent->children = needle__arena_alloc(&p->arena, field->child_count, sizeof(node));
    for (size_t i = 0; parent->children && i < field->child_count; i++) {
        node *n = &parent->children[i];
        n->name = parent == &p->root ? p->validator->names[i] : field->children[i].name;
        if (!n->name)
            continue;
        if (parent == &p->root && needle__row_validator_has_folder(p->validator, i)) {
            n->following = p->outranked;
            p->outranked = n;
        }
        p->scratch.size = 0;
        needle__json_quote(&p->scratch, n->name, strlen(n->name));
        needle__buf_byte(&p->scratch, ':');
        n->label = (needle_text){keep_scratch(p), p->scratch.size};
        if (n->label.data)
            memcpy(&n->label_word, n->label.data, NEEDLE__MIN(n->label.size, sizeof n->label_word));
        p->scratch.size = 0;
        if (field->type == NEEDLE__LIST)
            needle__buf_printf(&p->scratch, "%s[]", parent->path);
        else
            needle__buf_printf(&p->scratch, "%s%s%s", parent->path, *parent->path ? "." : "", n->name);
        n->path = keep_scratch(p);
        if (!n->label.data || !n->path || !compile(p, n, &field->children[i]))
            return false;
    }
    return parent->children != NULL;
}

needle_status needle__json_rows_open(const needle__row_validator *validator, needle__json_rows **out,
                                     needle_error *err)
{
    const needle__field *stored = &validator->table->stored;
    needle__json_rows *p = needle__calloc(1, sizeof *p);
    *out = NULL;
    if (!p)
        return needle__no_memory(err);
    p->validator = validator;
    p->root.path = "";
    needle_status st = compile(p, &p->root, stored) ? NEEDLE_OK : needle__no_memory(err);
    if (st == NEEDLE_OK)
        *out = p;
    else
        needle__json_rows_close(p);
    return st;
}

void needle__json_rows_close(needle__json_rows *p)
{
    if (!p)
        return;
    needle__computed_columns_release(&p->computed_columns);
    needle__column_release(&p->salvaged);
    needle__buf_release(&p->in.unescaped);
    needle__buf_release(&p->room.spill);
    needle__buf_release(&p->scratch);
    needle__arena_release(&p->arena);
    free(p);
}

needle__computed_columns *needle__json_rows_computed_columns(needle__json_rows *p)
{
    return &p->computed_columns;
}

/* Reports the cursor's fault, at its character within the line. */
static needle_status malformed(const needle__json_rows *p, needle_error *err)
{
    size_t position = 1;
    NEEDLE__TRY(needle__buf_status(&p->in.unescaped, err));
    for (const char *c = p->start; c < p->in.next; c++)
        position = *c == '\n' ? 1 : position + ((*c & 0xc0) != 0x80);
    return needle__fail(err, NEEDLE_EINVAL, "invalid JSON at character %zu: %s", position, p->in.why);
}

static const char *describe_value(char first)
{
    switch (first) {
    case '{':
        return "an object";
    case '[':
        return "an array";
    case '"':
        return "a string";
    case 'n':
        return "null";
    case 't':
    case 'f':
        return "a boolean";
    default:
        return "a number";
    }
}

static needle_status wrong_kind(needle__json_rows *p, const char *wanted, needle_error *err)
{
    char first = needle__json_peek(&p->in);
    const char *value = p->in.next;
    if (!needle__json_skip(&p->in))
        return malformed(p, err);
    p->in.next = value;
    return needle__fail(err, NEEDLE_EINVAL, "expected %s, not %s", wanted, describe_value(first));
}

static needle_status wrong_scalar(needle__json_rows *p, const needle__field *field, needle_error *err)
{
    p->scratch.size = 0;
    needle__field_describe(field, &p->scratch);
    return wrong_kind(p, needle__buf_string(&p->scratch), err);
}

static needle_status read_scalar(needle__json_rows *p, char first, needle__column *column, needle_error *err)
{
    needle__json_cursor *in = &p->in;
    needle__type type = column->field->type;
    needle_text text = {in->next, 0};
    if (first == '"') {
        if (!needle__json_string(in, &text))
            return malformed(p, err);
        if (needle__append_may_be_dashless_date(column->field, text))
            return needle__append_refuse_dashless_date(text, err);
    } else if ((type == NEEDLE__BOOL && (needle__json_word(in, "true") || needle__json_word(in, "false"))) ||
               (type == NEEDLE__FLOAT && (needle__json_word(in, "NaN") || needle__json_word(in, "Infinity") ||
                                          needle__json_word(in, "-Infinity")))) {
        text.size = (size_t)(in->next - text.data);
    } else if (type > NEEDLE__UTF8 || (first != '-' && (first < '0' || first > '9'))) {
        return wrong_scalar(p, column->field, err);
    } else if (!needle__json_number(in, &text)) {
        return malformed(p, err);
    }
    return type == NEEDLE__UTF8
               ? needle__append_value(column, (needle__bytes){(const uint8_t *)text.data, text.size}, err)
               : needle__append_text(column, text, &p->validator->rules, &p->room, err);
}

static needle_status read_verbatim(needle__json_rows *p, needle__column *column, needle_error *err)
{
    const char *start = p->in.next;
    if (!needle__json_skip(&p->in))
        return malformed(p, err);
    return needle__append_value(column, (needle__bytes){(const uint8_t *)start, (size_t)(p->in.next - start)},
                                err);
}

static needle_status read_value(needle__json_rows *p, node *n, needle__column *column, needle_error *err);

static needle_status read_list(needle__json_rows *p, node *n, needle__column *column, needle_error *err)
{
    if (!needle__json_take(&p->in, '['))
        return wrong_kind(p, "an array", err);
    size_t before = column->children->length;
    for (bool more = !needle__json_take(&p->in, ']'); more;) {
        NEEDLE__TRY(read_value(p, n->children, column->children, err));
        if (!needle__json_after_item(&p->in, ']', &more))
            return malformed(p, err);
    }
    int32_t *offsets;
    NEEDLE__TRY(needle__column_grow_offsets(column, 1, column->children->length - before, &offsets, err));
    offsets[1] = (int32_t)column->children->length;
    return needle__append_done(column, err);
}

static node *find_child(const needle__json_rows *p, node *parent, size_t count, needle_text name)
{
    if (parent == &p->root) {
        ptrdiff_t column = needle__row_validator_find_column(p->validator, name);
        return column < 0 ? NULL : &parent->children[column];
    }
    node *found = NULL;
    for (node *n = parent->children; n < parent->children + count; n++) {
        if (needle__substring_is(n->name, name) && (!found || memcmp(n->name, name.data, name.size) == 0))
            found = n;
    }
    return found;
}

/* A short label is compared as one word. */
static inline bool is_at_label(const needle__json_cursor *in, const node *n)
{
    size_t left = (size_t)(in->end - in->next);
    uint64_t word;
    if (n->label.size > sizeof word || left < sizeof word)
        return left >= n->label.size && memcmp(in->next, n->label.data, n->label.size) == 0;
    memcpy(&word, in->next, sizeof word);
    return (word ^ n->label_word) << (8 * (sizeof word - n->label.size)) == 0;
}

/* Reads a member's name. *out is NULL for a member to skip: an unknown member that is ignored, or a member
 * that a Hive folder outranks. */
static needle_status read_name(needle__json_rows *p, node *parent, size_t count, node **guess, node **out,
                               needle_error *err)
{
    needle__json_cursor *in = &p->in;
    needle__json_peek(in);
    *out = *guess;
    if (*out && is_at_label(in, *out)) {
        in->next += (*out)->label.size;
        return NEEDLE_OK;
    }
    for (const node *n = parent == &p->root ? p->outranked : NULL; n; n = n->following) {
        if (is_at_label(in, n)) {
            in->next += n->label.size;
            *out = NULL;
            return NEEDLE_OK;
        }
    }
    needle_text name;
    if (!needle__json_name(in, &name))
        return malformed(p, err);
    *out = find_child(p, parent, count, name);
    if (*out && parent == &p->root &&
        needle__row_validator_has_folder(p->validator, (size_t)(*out - parent->children))) {
        *out = NULL;
        return NEEDLE_OK;
    }
    *guess = *out ? *out : *guess;
    if (*out)
        return NEEDLE_OK;
    if (parent == &p->root)
        return needle__row_validator_unknown_column(p->validator, name, err);
    if (p->validator->rules.ignore_unknown) {
        needle__input_warnings_add_ignored(p->validator->rules.warnings, parent->path, name);
        return NEEDLE_OK;
    }
    return needle__fail(err, NEEDLE_EINVAL, "the struct has no member \"%.*s\"",
                        (int)NEEDLE__MIN(name.size, SHOWN_BYTES), name.data);
}

static needle_status read_struct(needle__json_rows *p, node *parent, needle__column *column,
                                 needle_error *err)
{
    size_t count = column->field->child_count, given = 0;
    node **guess = &parent->first, *n;
    if (!needle__json_take(&p->in, '{'))
        return wrong_kind(p, "an object", err);
    for (bool more = !needle__json_take(&p->in, '}'); more;) {
        NEEDLE__TRY(read_name(p, parent, count, guess, &n, err));
        if (n) {
            needle__column *child = &column->children[n - parent->children];
            if (child->length > column->length)
                return needle__fail(err, NEEDLE_EINVAL, "\"%s\" is given twice", n->name);
            NEEDLE__TRY(read_value(p, n, child, err));
            guess = &n->following;
            given++;
        }
        if ((!n && !needle__json_skip(&p->in)) || !needle__json_after_item(&p->in, '}', &more))
            return malformed(p, err);
    }
    for (size_t i = 0; given < count && i < count; i++) {
        if (column->children[i].length == column->length)
            NEEDLE__TRY(parent == &p->root ? needle__row_validator_fill(p->validator, column, i, 1, err)
                                           : needle__column_append_nulls(&column->children[i], 1, err));
    }
    return needle__append_done(column, err);
}

static needle_status read_value(needle__json_rows *p, node *n, needle__column *column, needle_error *err)
{
    char first = needle__json_peek(&p->in);
    needle__type type = column->field->type;
    needle_status st;
    if (first == 'n' && needle__json_word(&p->in, "null"))
        st = needle__column_append_nulls(column, 1, err);
    else if (type == NEEDLE__STRUCT)
        st = read_struct(p, n, column, err);
    else if (type == NEEDLE__LIST)
        st = read_list(p, n, column, err);
    else if (type == NEEDLE__JSON)
        st = read_verbatim(p, column, err);
    else
        st = read_scalar(p, first, column, err);
    if (st != NEEDLE_OK && !p->blamed)
        p->blamed = n;
    return st;
}

static void begin(needle__json_rows *p, const void *text, size_t size)
{
    p->start = p->in.next = size > 0 ? text : "";
    p->in.end = p->start + size;
    p->in.lenient = p->in.unescaped.failed = p->room.spill.failed = p->scratch.failed = false;
    p->blamed = NULL;
}

static needle_status expect_end(needle__json_rows *p, needle_error *err)
{
    needle__json_peek(&p->in);
    p->in.why = "more text follows the value";
    return p->in.next == p->in.end ? NEEDLE_OK : malformed(p, err);
}

static needle_status blame(const needle__json_rows *p, needle_status st, needle_error *err)
{
    return st == NEEDLE_EINVAL && p->blamed ? needle__error_prefix(err, st, "column \"%s\"", p->blamed->path)
                                            : st;
}

typedef enum { THEN_NOTHING, THEN_OBJECTS, THEN_ANYTHING } sequel;

static needle_status check_sequel(needle__json_rows *p, sequel allowed, needle_error *err)
{
    if (allowed == THEN_ANYTHING || p->in.next == p->in.end)
        return NEEDLE_OK;
    if (allowed == THEN_OBJECTS && needle__json_peek(&p->in) != 0) {
        needle__json_take(&p->in, ',');
        if (needle__json_peek(&p->in) == '{')
            return NEEDLE_OK;
    }
    return expect_end(p, err);
}

static needle_status read_row(needle__json_rows *p, sequel allowed, int64_t now_ms, needle__column *batch,
                              needle_error *err)
{
    size_t row = batch->length;
    needle_status st = read_struct(p, &p->root, batch, err);
    if (st == NEEDLE_OK)
        st = check_sequel(p, allowed, err);
    if (st == NEEDLE_OK)
        st = needle__row_validator_check(p->validator, batch, row, now_ms, &p->scratch, &p->computed_columns,
                                         err);
    if (st != NEEDLE_OK)
        needle__column_truncate(batch, row);
    return blame(p, st, err);
}

needle_status needle__json_rows_add(needle__json_rows *p, needle__bytes event, int64_t now_ms,
                                    needle__column *batch, needle_error *err)
{
    begin(p, event.next, event.left);
    needle__json_word(&p->in, "\xef\xbb\xbf");
    return read_row(p, THEN_NOTHING, now_ms, batch, err);
}

needle_status needle__json_rows_next(needle__json_rows *p, needle__bytes *in, bool in_line, int64_t now_ms,
                                     needle__column *batch, needle_error *err)
{
    begin(p, in->next, in->left);
    needle__json_word(&p->in, "\xef\xbb\xbf");
    needle_status st = read_row(p, in_line ? THEN_OBJECTS : THEN_ANYTHING, now_ms, batch, err);
    *in = (needle__bytes){(const uint8_t *)p->in.next, (size_t)(p->in.end - p->in.next)};
    return st;
}

needle_status needle__json_rows_value(needle__json_rows *p, needle_text text, needle__column *batch,
                                      size_t column, needle_error *err)
{
    node *n = &p->root.children[column];
    begin(p, text.data, text.size);
    needle_status st = read_value(p, n, &batch->children[column], err);
    p->blamed = p->blamed ? p->blamed : n;
    return blame(p, st == NEEDLE_OK ? expect_end(p, err) : st, err);
}

/* Tries the value at the cursor as that of a column, and leaves the cursor there. */
static needle_status salvage(needle__json_rows *p, size_t position, needle_error *err)
{
    const char *value = p->in.next;
    needle__column *column = &p->salvaged.children[position];
    p->in.lenient = false;
    needle_status st = read_value(p, &p->root.children[position], column, NULL);
    bool cut_short = p->in.next == p->in.end && p->in.next[-1] != '"'; /* a number may have lost digits */
    if (st != NEEDLE_OK || column->null_count > 0 || cut_short)
        needle__column_clear(column);
    p->in.lenient = true;
    p->in.next = value;
    return st == NEEDLE_ENOMEM ? needle__no_memory(err) : NEEDLE_OK;
}

/* Reads the keys, or where they are computed every column, each to one row or to none. */
static needle_status salvage_members(needle__json_rows *p, needle_error *err)
{
    const needle__row_validator *validator = p->validator;
    needle_text name;
    p->in.lenient = true;
    needle__json_word(&p->in, "\xef\xbb\xbf");
    for (bool more = needle__json_take(&p->in, '{'); more && needle__json_name(&p->in, &name);) {
        ptrdiff_t column = needle__row_validator_find_column(validator, name);
        bool wanted = validator->computes || (size_t)column == validator->keys[NEEDLE__PACKING_KEY].column ||
                      (size_t)column == validator->keys[NEEDLE__LOOKUP_KEY].column;
        if (column >= 0 && wanted && p->salvaged.children[column].length == 0)
            NEEDLE__TRY(salvage(p, (size_t)column, err));
        if (!needle__json_skip(&p->in)) { /* a bare word, such as NaN, may be all that is wrong */
            while (p->in.next < p->in.end && !strchr(",{}[]\"", *p->in.next))
                p->in.next++;
        }
        more = needle__json_take(&p->in, ',');
    }
    return needle__buf_status(&p->in.unescaped, err);
}

needle_status needle__json_rows_keys(needle__json_rows *p, needle__bytes event,
                                     const needle__column *keys[NEEDLE__VALIDATED_KEY_COUNT],
                                     needle_error *err)
{
    const needle__row_validator *validator = p->validator;
    needle__column *row = &p->salvaged;
    keys[NEEDLE__PACKING_KEY] = keys[NEEDLE__LOOKUP_KEY] = NULL;
    if (!row->field)
        NEEDLE__TRY(needle__column_init(row, &validator->table->stored, err));
    needle__column_clear(row);
    begin(p, event.next, event.left);
    NEEDLE__TRY(salvage_members(p, err));
    for (size_t i = 0; validator->computes && i < row->field->child_count; i++)
        NEEDLE__TRY(needle__column_append_nulls(&row->children[i], 1 - row->children[i].length, err));
    if (validator->computes)
        NEEDLE__TRY(
            needle__computed_columns_fill_row(&p->computed_columns, validator->table, NULL, row, 0, err));
    for (size_t i = 0; i < NEEDLE__VALIDATED_KEY_COUNT; i++) {
        const needle__column *key = validator->computes
                                        ? p->computed_columns.results[validator->keys[i].position]
                                        : &row->children[validator->keys[i].column];
        keys[i] = key->length > key->null_count && needle__row_validator_key_fits(key, 0) ? key : NULL;
    }
    return NEEDLE_OK;
}
