/* What follows "abfs://" in a table's metadata. A normalized URI is its own normal form. */
#include "fuzz.h"
#include "store/azure_uri.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    needle_error err;
    needle__buf text = {0};
    char *first = NULL, *second = NULL;
    needle__buf_text(&text, "abfs://");
    needle__buf_append(&text, data, size);
    const char *given = needle__buf_string(&text);
    if (!text.failed && FUZZ_OK(needle__azure_uri_normalize(given, &first, &err)) &&
        FUZZ_MUST(needle__azure_uri_normalize(first, &second, &err)))
        FUZZ_REQUIRE(strcmp(first, second) == 0);
    free(first);
    free(second);
    needle__buf_release(&text);
    return 0;
}
