#include "column/key_elements.h"

#include "base/json_tokens.h"
#include "base/memory.h"
#include "column/names.h"

enum { MOST_COMBINATIONS = 1 << 26 }; /* in one batch */

static void step_into(needle__path *path, size_t child)
{
    path->steps[path->depth++] = (uint32_t)child;
    path->field = &path->field->children[child];
}

void needle__key_path_enter_lists(needle__path *path)
{
    while (path->field->type == NEEDLE__LIST && path->depth < NEEDLE__MAX_DEPTH)
        step_into(path, 0);
}

/* Tries the longest name first. `items` keeps the last struct in a list that the text led into. */
static bool descend(const char *text, needle__path *path, const char **members, const needle__field **items)
{
    size_t given_depth = path->depth;
    needle__key_path_enter_lists(path);
    const needle__field *parent = path->field;
    size_t depth = path->depth;
    if (needle__field_is_text(parent) && *text) {
        *members = text;
        return true;
    }
    if (parent->type != NEEDLE__STRUCT || depth == NEEDLE__MAX_DEPTH)
        return false;
    if (depth > given_depth)
        *items = parent;
    for (size_t size = strlen(text) + 1; size-- > 0;) {
        bool whole_name = text[size] == '\0' || text[size] == '.';
        ptrdiff_t at = whole_name ? needle__name_find_sized(parent, text, size) : -1;
        if (at < 0)
            continue;
        path->field = parent;
        path->depth = depth;
        step_into(path, (size_t)at);
        if (text[size] == '\0' || descend(text + size + 1, path, members, items))
            return true;
    }
    return false;
}

needle_status needle__key_path_resolve(const needle__field *root, const char *text, needle__path *out,
                                       const char **members, needle_error *err)
{
    const needle__field *items = NULL;
    *members = NULL;
    if (needle__field_resolve(root, text, out, NULL) == NEEDLE_OK)
        return NEEDLE_OK;
    out->field = root;
    if (descend(text, out, members, &items))
        return NEEDLE_OK;
    needle_status st = needle__field_resolve(root, text, out, err);
    return items ? needle__field_missing(items, text, err) : st;
}

void needle__key_path_name(const needle__field *root, const needle__path *path, const char *members,
                           needle__buf *out)
{
    for (size_t i = 0; i < path->depth; i++) {
        bool named = root->type != NEEDLE__LIST;
        root = &root->children[path->steps[i]];
        if (named)
            needle__buf_printf(out, "%s%s", i > 0 ? "." : "", root->name);
    }
    if (members)
        needle__buf_printf(out, ".%s", members);
}

struct needle__element_column {
    needle__column column;
    struct needle__element_column *next;
};

needle_status needle__element_room_column(needle__element_room *room, const needle__field *field,
                                          needle__column **out, needle_error *err)
{
    struct needle__element_column *made = needle__arena_alloc(&room->arena, 1, sizeof *made);
    if (!made)
        return needle__no_memory(err);
    made->next = room->columns;
    room->columns = made;
    *out = &made->column;
    return needle__column_init(*out, field, err);
}

void needle__element_room_release(needle__element_room *room)
{
    for (struct needle__element_column *made = room->columns; made; made = made->next)
        needle__column_release(&made->column);
    needle__arena_release(&room->arena);
    *room = (needle__element_room){0};
}

static needle_status enter_list(needle__element_room *room, needle__elements *elements, needle_error *err)
{
    const needle__column *list = elements->values;
    const int32_t *offsets = needle__column_offsets(list);
    uint32_t *rows = needle__arena_alloc(&room->arena, list->children->length + 1, sizeof *rows);
    if (!rows)
        return needle__no_memory(err);
    for (size_t i = 0; i < list->length; i++) {
        for (int32_t item = offsets[i]; item < offsets[i + 1]; item++)
            rows[item] = (uint32_t)needle__elements_row(elements, i);
    }
    *elements = (needle__elements){list->children, rows, list};
    return NEEDLE_OK;
}

needle_status needle__elements_at(needle__element_room *room, const needle__column *top,
                                  const needle__path *path, needle__elements *out, needle_error *err)
{
    *out = (needle__elements){.values = top};
    for (size_t step = 1; step < path->depth; step++) {
        if (out->values->field->type == NEEDLE__LIST)
            NEEDLE__TRY(enter_list(room, out, err));
        else
            out->values = &out->values->children[path->steps[step]];
    }
    return NEEDLE_OK;
}

needle_status needle__elements_unnest(needle__element_room *room, needle__elements *elements,
                                      needle_error *err)
{
    while (elements->values && elements->values->field->type == NEEDLE__LIST)
        NEEDLE__TRY(enter_list(room, elements, err));
    return NEEDLE_OK;
}

/* A pass over one JSON text. Its functions return false at malformed text, and after a failure. */
typedef struct {
    needle__json_cursor in;
    needle__column *out;
    needle_status status;
    needle_error *err;
} json_walk;

static bool walk_value(json_walk *w, const char *members, size_t depth);

static bool keep_text(json_walk *w, needle_text text)
{
    w->status = needle__column_append_value(w->out, (needle__bytes){(const uint8_t *)text.data, text.size}, 1,
                                            w->err);
    return w->status == NEEDLE_OK;
}

static bool walk_items(json_walk *w, const char *members, size_t depth)
{
    for (bool more = !needle__json_take(&w->in, ']'); more;) {
        if (!walk_value(w, members, depth + 1) || !needle__json_after_item(&w->in, ']', &more))
            return false;
    }
    return true;
}

/* Of several members with one name, the first counts. */
static bool walk_members(json_walk *w, const char *members, size_t depth)
{
    size_t size = strcspn(members, ".");
    bool seen = false;
    for (bool more = !needle__json_take(&w->in, '}'); more;) {
        needle_text name;
        if (!needle__json_name(&w->in, &name))
            return false;
        bool wanted = !seen && name.size == size && (size == 0 || memcmp(name.data, members, size) == 0);
        seen |= wanted;
        bool passed = wanted ? walk_value(w, members + size + (members[size] == '.'), depth + 1)
                             : needle__json_skip(&w->in);
        if (!passed || !needle__json_after_item(&w->in, '}', &more))
            return false;
    }
    return true;
}

static bool walk_value(json_walk *w, const char *members, size_t depth)
{
    if (depth == NEEDLE__MAX_DEPTH)
        return false;
    if (needle__json_take(&w->in, '['))
        return walk_items(w, members, depth);
    if (*members && needle__json_take(&w->in, '{'))
        return walk_members(w, members, depth);
    char first = needle__json_peek(&w->in);
    needle_text text = {w->in.next, 0};
    if (*members || first == 'n')
        return needle__json_skip(&w->in);
    if (first == '"')
        return needle__json_string(&w->in, &text) && keep_text(w, text);
    return needle__json_skip(&w->in) &&
           keep_text(w, (needle_text){text.data, (size_t)(w->in.next - text.data)});
}

/* A text that gives nothing gives one null, so that an expression still sees its row. */
static needle_status walk_text(needle__element_room *room, json_walk *w, const needle__column *texts,
                               size_t number, const char *members)
{
    size_t before = w->out->length;
    if (!needle__column_is_null(texts, number)) {
        needle__bytes text = needle__column_value(texts, number);
        w->in.next = (const char *)text.next;
        w->in.end = w->in.next + text.left;
        bool valid = walk_value(w, members, 0) && needle__json_peek(&w->in) == 0;
        NEEDLE__TRY(w->status);
        NEEDLE__TRY(needle__buf_status(&w->in.unescaped, w->err));
        room->bad_json |= !valid;
        if (!valid)
            needle__column_truncate(w->out, before);
    }
    return w->out->length > before ? NEEDLE_OK : needle__column_append_nulls(w->out, 1, w->err);
}

needle_status needle__elements_of_json(needle__element_room *room, needle__elements *elements,
                                       const char *members, needle_error *err)
{
    static const needle__field text_type = {.name = "", .type = NEEDLE__UTF8, .nullable = true};
    json_walk w = {.err = err};
    needle__buf rows = {0};
    needle_status st = needle__element_room_column(room, &text_type, &w.out, err);
    for (size_t i = 0; st == NEEDLE_OK && i < elements->values->length; i++) {
        uint32_t row = (uint32_t)needle__elements_row(elements, i);
        st = walk_text(room, &w, elements->values, i, members);
        while (st == NEEDLE_OK && rows.size / sizeof row < w.out->length)
            st = needle__buf_append(&rows, &row, sizeof row) ? NEEDLE_OK : needle__no_memory(err);
    }
    if (st == NEEDLE_OK && w.out->length > elements->values->length) {
        elements->rows = needle__arena_copy(&room->arena, rows.data, rows.size);
        elements->list = w.out;
        st = elements->rows ? NEEDLE_OK : needle__no_memory(err);
    }
    elements->values = w.out;
    needle__buf_release(&rows);
    needle__buf_release(&w.in.unescaped);
    return st;
}

/* One set of elements while they are combined. */
typedef struct {
    size_t first, end; /* the elements of the row at hand */
    size_t leader;     /* the first set of the same list, whose choices this one repeats */
    needle__buf picks;
} factor;

static bool are_combined(const needle__elements *sets, size_t count)
{
    const needle__elements *first = NULL;
    for (const needle__elements *set = sets; set < sets + count; set++) {
        if (set->values && !first)
            first = set;
        if (set->values && set->list != first->list)
            return false;
    }
    return true;
}

/* Moves each factor to a row, and counts the row's combinations. The count stops just above the limit. */
static uint64_t enter_row(const needle__elements *sets, factor *factors, size_t count, size_t row)
{
    uint64_t combinations = 1;
    for (size_t i = 0; i < count; i++) {
        factor *f = &factors[i];
        if (!sets[i].values || f->leader != i)
            continue;
        f->first = f->end;
        while (f->end < sets[i].values->length && needle__elements_row(&sets[i], f->end) == row)
            f->end++;
        combinations = NEEDLE__MIN(combinations * (f->end - f->first), MOST_COMBINATIONS + 1);
    }
    return combinations;
}

static needle_status pick_combinations(const needle__elements *sets, factor *factors, size_t count,
                                       size_t row_count, needle__buf *rows, needle_error *err)
{
    for (uint32_t row = 0; row < row_count; row++) {
        uint64_t combinations = enter_row(sets, factors, count, row);
        if (rows->size / sizeof row + combinations > MOST_COMBINATIONS)
            return needle__fail(err, NEEDLE_ELIMIT,
                                "the lists of a batch of rows give more than the limit of %d combinations",
                                MOST_COMBINATIONS);
        for (uint64_t number = 0; number < combinations; number++) {
            needle__buf_append(rows, &row, sizeof row);
            uint64_t digits = number;
            for (factor *f = factors; f < factors + count; f++) {
                if (f->end == f->first)
                    continue;
                uint32_t pick = (uint32_t)(f->first + digits % (f->end - f->first));
                digits /= f->end - f->first;
                rows->failed |= !needle__buf_append(&f->picks, &pick, sizeof pick);
            }
        }
    }
    return needle__buf_status(rows, err);
}

static needle_status gather(needle__element_room *room, needle__elements *sets, const factor *factors,
                            size_t count, const needle__buf *rows, needle_error *err)
{
    needle__elements combined = {.rows = needle__arena_copy(&room->arena, rows->data, rows->size)};
    if (!combined.rows)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        const needle__buf *picks = &factors[factors[i].leader].picks;
        needle__column *values;
        if (!sets[i].values)
            continue;
        NEEDLE__TRY(needle__element_room_column(room, sets[i].values->field, &values, err));
        if (picks->size > 0)
            NEEDLE__TRY(needle__column_append_rows(values, sets[i].values, (const uint32_t *)picks->data,
                                                   picks->size / sizeof(uint32_t), err));
        combined.values = values;
        combined.list = combined.list ? combined.list : values;
        sets[i] = combined;
    }
    return NEEDLE_OK;
}

needle_status needle__elements_combine(needle__element_room *room, needle__elements *sets, size_t count,
                                       size_t row_count, needle_error *err)
{
    if (are_combined(sets, count))
        return NEEDLE_OK;
    factor *factors = needle__arena_alloc(&room->arena, count, sizeof *factors);
    if (!factors)
        return needle__no_memory(err);
    for (size_t i = 0; i < count; i++) {
        size_t *leader = &factors[i].leader;
        while (*leader < i && (!sets[*leader].values || sets[*leader].list != sets[i].list))
            ++*leader;
    }
    needle__buf rows = {0};
    needle_status st = pick_combinations(sets, factors, count, row_count, &rows, err);
    if (st == NEEDLE_OK)
        st = gather(room, sets, factors, count, &rows, err);
    for (size_t i = 0; i < count; i++)
        needle__buf_release(&factors[i].picks);
    needle__buf_release(&rows);
    return st;
}
