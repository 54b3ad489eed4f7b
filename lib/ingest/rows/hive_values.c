#include "ingest/rows/hive_values.h"

#include "base/json_tokens.h"
#include "base/memory.h"
#include "index/build/column_binding.h"
#include "lake/write/append.h"
#include "source/directory/hive.h"
#include "store/store.h"

static needle_status check_json(needle_text text, needle_error *err)
{
    needle__json_cursor in = {.next = text.data, .end = text.data + text.size};
    bool valid = needle__json_skip(&in);
    needle__json_peek(&in);
    needle_status st = needle__buf_status(&in.unescaped, err);
    needle__buf_release(&in.unescaped);
    NEEDLE__TRY(st);
    return valid && in.next == in.end ? NEEDLE_OK : needle__fail(err, NEEDLE_EINVAL, "the value is not JSON");
}

static needle_status append_checked(needle__column *column, needle_text text,
                                    const needle__input_rules *rules, needle_error *err)
{
    const needle__field *field = column->field;
    if (field->type == NEEDLE__JSON)
        NEEDLE__TRY(check_json(text, err));
    NEEDLE__TRY(needle__hive_check(field, text, err));
    if (field->type != NEEDLE__INT)
        return needle__hive_append(column, text, 1, err);
    /* An integer may be the time column, which counts in the writer's unit. */
    needle__scalar_room room = {0};
    needle_status st = needle__append_text(column, text, rules, &room, err);
    needle__buf_release(&room.spill);
    return st;
}

static needle_status parse_value(const needle__field *field, const needle__input_rules *rules,
                                 needle__arena *arena, needle__hive_value *folder, needle_error *err)
{
    needle__column column = {0};
    needle_status st = needle__column_init(&column, field, err);
    if (st == NEEDLE_OK)
        st = append_checked(&column, folder->text, rules, err);
    if (st == NEEDLE_OK) {
        /* A column of booleans is a bitmap, in which only the first bit can be set. */
        needle__bytes value = field->type == NEEDLE__BOOL ? (needle__bytes){column.data.data, 1}
                                                          : needle__column_value(&column, 0);
        folder->value = (needle__bytes){needle__arena_copy(arena, value.next, value.left), value.left};
        st = folder->value.next ? NEEDLE_OK : needle__no_memory(err);
    }
    needle__column_release(&column);
    return st;
}

/* Where two columns differ only in case, a folder belongs to the column that it names exactly. */
static bool names_another_column(const char *folder, const char *const *names, size_t count, size_t column)
{
    for (size_t i = 0; i < count; i++) {
        if (names[i] && strcmp(names[i], folder) == 0)
            return i != column;
    }
    return false;
}

needle_status needle__hive_values_parse(const char *path, const needle__field *stored,
                                        const char *const *names, const needle__input_rules *rules,
                                        needle__arena *arena, const needle__hive_value **out,
                                        needle_error *err)
{
    const needle__partition_value *folders;
    size_t count = 0;
    char *uri = NULL;
    *out = NULL;
    NEEDLE__TRY(needle__uri_normalize(path, &uri, err));
    needle_status st = needle__hive_parse(arena, uri, strlen(uri), &folders, &count, err);
    free(uri);
    if (st != NEEDLE_OK || count == 0)
        return st;
    needle__hive_value *values = needle__arena_alloc(arena, stored->child_count, sizeof *values);
    if (!values)
        return needle__no_memory(err);
    for (size_t i = 0; i < stored->child_count; i++) {
        const needle__partition_value *folder =
            names[i] ? needle__binding_value_named(folders, count, names[i]) : NULL;
        if (!folder || names_another_column(folder->name, names, stored->child_count, i))
            continue;
        values[i] = (needle__hive_value){.present = true, .text = folder->text};
        if (folder->text.data)
            st = parse_value(&stored->children[i], rules, arena, &values[i], err);
        if (st != NEEDLE_OK)
            return needle__error_prefix(err, st, "the folder %s=", folder->name);
    }
    *out = values;
    return NEEDLE_OK;
}
