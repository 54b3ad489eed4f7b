/* The cursor of a lookup of three keys. The input is read as it is, and then as the inside of a cursor that
 * has the right version, fingerprint and checksum. What decodes must come back the same from its own text. */
#include "base/digest.h"
#include "base/hash.h"
#include "fuzz.h"
#include "query/cursor/cursor_format.h"

enum { KEYS = 3, FINGERPRINT = 42 };

static bool respell(const char *text, needle__buf *out)
{
    needle_error err;
    needle__arena arena = {0};
    needle__paging paging = {.fingerprint = FINGERPRINT};
    needle__position *positions[KEYS];
    bool decoded = FUZZ_OK(needle__cursor_decode(text, &paging, &arena, positions, KEYS, &err));
    for (size_t key = 0; decoded && key < KEYS; key++) {
        for (size_t i = 1; i < positions[key]->marks.count; i++)
            FUZZ_REQUIRE(positions[key]->marks.items[i - 1].hash < positions[key]->marks.items[i].hash);
    }
    if (decoded)
        needle__cursor_encode(&paging, (const needle__position *const *)positions, KEYS, out);
    needle__arena_release(&arena);
    return decoded;
}

static void check(const char *text)
{
    needle__buf first = {0}, second = {0};
    if (respell(text, &first) && !first.failed && respell(needle__buf_string(&first), &second) &&
        !second.failed)
        FUZZ_REQUIRE(needle__bytes_compare(needle__buf_bytes(&first), needle__buf_bytes(&second)) == 0);
    needle__buf_release(&first);
    needle__buf_release(&second);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    needle__buf raw = {0}, text = {0};
    needle__buf_append(&text, data, size);
    check(needle__buf_string(&text));

    needle__buf_byte(&raw, 1);
    needle__buf_append(&raw, &(uint64_t){FINGERPRINT}, sizeof(uint64_t));
    needle__buf_append(&raw, data, size);
    needle__buf_append(&raw, &(uint32_t){(uint32_t)needle__hash(raw.data, raw.size, 0)}, sizeof(uint32_t));
    text.size = 0;
    needle__buf_base64(&text, raw.data, raw.size, NEEDLE__BASE64_URL);
    check(needle__buf_string(&text));
    needle__buf_release(&raw);
    needle__buf_release(&text);
    return 0;
}
