/* An entry of the row cache: a sound one with the changes that the input lists, and then the input as it is.
 */
#include "fuzz.h"
#include "query/cache/row_entry.h"

enum { ROWS = 5, COLUMNS = 3, LIMIT = 1 << 20 };

static needle__field item = {.name = "item", .type = NEEDLE__UTF8, .nullable = true};
static needle__field columns[COLUMNS] = {
    {.name = "number", .type = NEEDLE__INT, .width = 8, .nullable = true},
    {.name = "flag", .type = NEEDLE__BOOL, .nullable = true},
    {.name = "list", .type = NEEDLE__LIST, .nullable = true, .child_count = 1, .children = &item},
};
static const needle__field schema = {
    .name = "", .type = NEEDLE__STRUCT, .child_count = COLUMNS, .children = columns};
static const uint64_t tags[COLUMNS] = {1, 2, 3};
static const needle__row_range all[] = {{1, 3}, {7, 2}}, some[] = {{2, 1}, {7, 2}};

static void write_entry(needle__buf *entry)
{
    needle_error err;
    needle__column batch = {0};
    int32_t *offsets;
    FUZZ_MUST(needle__column_init(&batch, &schema, &err));
    needle__column *list = &batch.children[2];
    needle__bytes value = {(const uint8_t *)"abcdefgh", 8};
    FUZZ_MUST(needle__column_append_value(&batch.children[0], value, ROWS - 1, &err));
    FUZZ_MUST(needle__column_append_nulls(&batch.children[0], 1, &err));
    FUZZ_MUST(needle__column_append_value(&batch.children[1], (needle__bytes){value.next, 1}, ROWS, &err));
    FUZZ_MUST(needle__column_grow_offsets(list, ROWS, ROWS, &offsets, &err));
    for (int32_t row = 1; row <= ROWS; row++)
        offsets[row] = row;
    FUZZ_MUST(needle__column_append_value(list->children, value, ROWS, &err));
    FUZZ_MUST(needle__column_commit(list, NULL, ROWS, &err));
    FUZZ_MUST(needle__column_commit(&batch, NULL, ROWS, &err));
    FUZZ_REQUIRE(
        needle__row_entry_add(entry, &(needle__row_selection){{all, 2}, tags, COLUMNS}, &batch, 0, LIMIT));
    needle__column_release(&batch);
}

static bool read_entry(const needle__buf *entry)
{
    needle_error err;
    needle__row_selection what = {{some, 2}, tags, COLUMNS};
    needle__column batch = {0};
    needle__buf merged = {0};
    FUZZ_MUST(needle__column_init(&batch, &schema, &err));
    bool found = needle__row_entry_read(needle__buf_bytes(entry), &what, &batch, &err) == NEEDLE_OK;
    FUZZ_REQUIRE(!found || needle__row_entry_covers(needle__buf_bytes(entry), &what));
    for (size_t i = 0; found && i < COLUMNS; i++)
        FUZZ_REQUIRE(batch.children[i].length == 3);
    needle__row_entry_merge(&merged, needle__buf_bytes(entry), LIMIT);
    needle__buf_release(&merged);
    needle__column_release(&batch);
    return found;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    needle__buf entry = {0};
    write_entry(&entry);
    FUZZ_REQUIRE(read_entry(&entry));
    for (size_t at = 0; at + 3 <= size; at += 3)
        entry.data[(data[at] | (size_t)data[at + 1] << 8) % entry.size] = data[at + 2];
    read_entry(&entry);
    needle__buf_release(&entry);
    FUZZ_REQUIRE(needle__buf_append(&entry, data, size));
    read_entry(&entry);
    needle__buf_release(&entry);
    return 0;
}
