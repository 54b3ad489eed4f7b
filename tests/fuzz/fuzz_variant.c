/* A variant: the size of its metadata in one byte, the metadata, and a value. The value is read alone, and as
 * the rest of an object whose field "b" is shredded. Whatever is accepted must come out as JSON. */
#include "base/json_load.h"
#include "fuzz.h"
#include "parquet/logical/unshred.h"

static void check_json(const needle__column *column)
{
    needle__bytes text = needle__column_value(column, 0);
    json_t *json;
    json_error_t problem;
    const size_t flags = JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL;
    if (needle__json_load(text.next, text.left, flags, &json, &problem, NULL) == NEEDLE_OK)
        FUZZ_REQUIRE(json || json_error_code(&problem) == json_error_null_byte_in_key);
    json_decref(json);
}

static bool fill(needle__column *stored, needle__bytes metadata, needle__bytes value, bool shredded)
{
    needle_error err;
    needle__column *object = &stored->children[2], *field = object->children;
    if (!FUZZ_MUST(needle__column_append_value(&stored->children[0], metadata, 1, &err)) ||
        !FUZZ_MUST(needle__column_append_value(&stored->children[1], value, 1, &err)) ||
        !FUZZ_MUST(needle__column_commit(stored, NULL, 1, &err)))
        return false;
    if (!shredded)
        return FUZZ_MUST(needle__column_append_nulls(object, 1, &err));
    return FUZZ_MUST(needle__column_append_value(field->children, value, 1, &err)) &&
           FUZZ_MUST(needle__column_commit(field, NULL, 1, &err)) &&
           FUZZ_MUST(needle__column_commit(object, NULL, 1, &err));
}

static void read_variant(needle__bytes metadata, needle__bytes value, bool shredded)
{
    needle__field inner = {.name = "value", .type = NEEDLE__BINARY};
    needle__field field = {.name = "b", .type = NEEDLE__STRUCT, .child_count = 1, .children = &inner};
    needle__field parts[] = {
        {.name = "metadata", .type = NEEDLE__BINARY},
        inner,
        {.name = "typed_value", .type = NEEDLE__STRUCT, .child_count = 1, .children = &field}};
    needle__field group = {.name = "v", .type = NEEDLE__STRUCT, .child_count = 3, .children = parts};
    needle__field text = {.name = "v", .type = NEEDLE__JSON};
    needle__element element = {.storage = NEEDLE__STORAGE_VARIANT};
    needle__node node = {.has_variant = true, .element = &element};
    needle__column stored = {0}, json = {0};
    needle_error err;
    if (FUZZ_MUST(needle__column_init(&stored, &group, &err)) &&
        FUZZ_MUST(needle__column_init(&json, &text, &err)) && fill(&stored, metadata, value, shredded) &&
        FUZZ_OK(needle__unshred(&json, &stored, &node, &err))) {
        fuzz_check_column(&json);
        check_json(&json);
    }
    needle__column_release(&stored);
    needle__column_release(&json);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    needle__bytes in = {data, size}, metadata = {0};
    uint8_t metadata_size;
    if (!needle__bytes_copy(&in, &metadata_size, 1) ||
        !needle__bytes_take(&in, metadata_size, &metadata.next))
        return 0;
    metadata.left = metadata_size;
    read_variant(metadata, in, false);
    read_variant(metadata, in, true);
    return 0;
}
