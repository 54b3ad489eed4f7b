/* A Parquet footer. Its schema must survive the forms in which an index stores it, and reach Arrow. */
#include "column/arrow.h"
#include "column/ipc.h"
#include "fuzz.h"
#include "parquet/metadata/footer_parse.h"

static void store_and_load(needle__arena *arena, const needle__schema *schema)
{
    needle_error err;
    needle__buf stored = {0}, table = {0};
    needle__schema *loaded;
    needle__field root;
    needle__schema_encode(schema, &stored);
    needle__field_encode(&schema->root, &table);
    needle__bytes in = needle__buf_bytes(&table);
    if (!stored.failed && FUZZ_MUST(needle__schema_decode(arena, needle__buf_bytes(&stored), &loaded, &err)))
        FUZZ_REQUIRE(needle__field_same(&schema->root, &loaded->root, NEEDLE__BY_NAME));
    if (!table.failed && FUZZ_MUST(needle__field_decode(arena, &in, &root, &err)))
        FUZZ_REQUIRE(needle__field_same(&schema->root, &root, NEEDLE__BY_NAME));
    needle__buf_release(&stored);
    needle__buf_release(&table);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    needle_error err;
    needle__arena arena = {0};
    needle__buf out = {0};
    needle__footer footer;
    struct ArrowSchema exported;
    if (FUZZ_OK(needle__footer_parse(&arena, (needle__bytes){data, size}, &footer, &err))) {
        store_and_load(&arena, footer.schema);
        needle__field_report(&footer.schema->root, &out);
        FUZZ_MUST(needle__ipc_schema(&footer.schema->root, &out, &err));
        if (FUZZ_MUST(needle__arrow_export_schema(&footer.schema->root, &exported, &err)))
            exported.release(&exported);
    }
    needle__buf_release(&out);
    needle__arena_release(&arena);
    return 0;
}
