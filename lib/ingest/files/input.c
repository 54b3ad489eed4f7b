#include "ingest/files/input.h"

#include <errno.h>
#include <strings.h>

#include "base/memory.h"

#define UTF8_BOM "\xef\xbb\xbf"

enum { HELD_BYTES = 64 }; /* room for what a decoder holds back, such as a letter that an accent may follow */
enum { LONGEST_NAME = 64, HEAD_BYTES = 64 };

static void drop_front(needle__buf *buf, size_t size)
{
    buf->size -= size;
    if (size > 0)
        memmove(buf->data, buf->data + size, buf->size);
}

/* Moves all whole characters from `raw` to `data`. */
static needle_status decode(needle__input *input, needle_error *err)
{
    char *in = (char *)input->raw.data;
    size_t left = input->raw.size;
    int fault = E2BIG;
    while (fault == E2BIG) {
        if (!needle__buf_reserve(&input->data, 2 * left + HELD_BYTES))
            return needle__no_memory(err);
        char *out = (char *)input->data.data + input->data.size;
        size_t room = input->data.capacity - input->data.size;
        fault = left > 0 && iconv(input->decoder, &in, &left, &out, &room) == (size_t)-1 ? errno : 0;
        if (fault == 0 && input->ended && iconv(input->decoder, NULL, NULL, &out, &room) == (size_t)-1)
            fault = errno;
        input->data.size = input->data.capacity - room;
    }
    drop_front(&input->raw, input->raw.size - left);
    if (fault == EILSEQ)
        return needle__fail(err, NEEDLE_EINVAL, "the text is not valid %s", input->encoding);
    if (input->ended && left > 0)
        return needle__fail(err, NEEDLE_EINVAL, "the text is not valid %s: it ends inside a character",
                            input->encoding);
    return NEEDLE_OK;
}

needle_status needle__input_fill(needle__input *input, size_t size, needle_error *err)
{
    needle__buf *into = input->decodes ? &input->raw : &input->data;
    if (input->raw.size > 0)
        NEEDLE__TRY(decode(input, err));
    while (input->data.size < size && !input->ended) {
        size_t wanted = size - input->data.size, got = 0;
        NEEDLE__TRY(needle__control_check(input->control, err));
        if (!needle__buf_reserve(into, wanted))
            return needle__no_memory(err);
        int code = input->read(input->context, into->data + into->size, wanted, &got);
        if (code == EINTR)
            continue;
        if (code != 0 || got > wanted)
            return needle__fail_errno(err, code ? code : EOVERFLOW, "cannot read");
        into->size += got;
        input->bytes_read += got;
        input->ended = got == 0;
        if (input->decodes)
            NEEDLE__TRY(decode(input, err));
    }
    return NEEDLE_OK;
}

static bool starts_with(const needle__buf *buf, const char *bytes, size_t size)
{
    return buf->size >= size && memcmp(buf->data, bytes, size) == 0;
}

static needle_status refuse_foreign(const needle__buf *head, needle_error *err)
{
    static const struct {
        const char *magic;
        size_t size;
        const char *why;
    } kinds[] = {{"\x1f\x8b", 2, "it is compressed with gzip; decompress it, as with zcat"},
                 {"\x28\xb5\x2f\xfd", 4, "it is compressed with ZSTD; decompress it, as with zstdcat"},
                 {"\xfd\x37zXZ", 5, "it is compressed with xz; decompress it, as with xzcat"},
                 {"PK\x03\x04", 4, "it is a ZIP archive or a workbook; unpack it, or save it as CSV"},
                 {"\xd0\xcf\x11\xe0", 4, "it is a workbook; save it as CSV"},
                 {"PAR1\x15", 5, "it is Parquet, not text"}};
    for (size_t i = 0; i < NEEDLE__COUNT(kinds); i++) {
        if (starts_with(head, kinds[i].magic, kinds[i].size))
            return needle__fail(err, NEEDLE_EINVAL, "%s", kinds[i].why);
    }
    return NEEDLE_OK;
}

static const char *encoding_of_bom(const needle__buf *head)
{
    static const struct {
        const char *bom;
        size_t size;
        const char *name;
    } boms[] = {{"\xff\xfe\0\0", 4, "UTF-32LE"},
                {"\0\0\xfe\xff", 4, "UTF-32BE"},
                {"\xff\xfe", 2, "UTF-16LE"},
                {"\xfe\xff", 2, "UTF-16BE"}};
    for (size_t i = 0; i < NEEDLE__COUNT(boms); i++) {
        if (starts_with(head, boms[i].bom, boms[i].size))
            return boms[i].name;
    }
    return NULL;
}

/* A name may not have iconv's suffixes, such as //IGNORE, which lose characters, nor be empty for the
 * locale's. Python's spellings latin-1 and utf-16-le differ from iconv's by their last dash. */
static needle_status open_decoder(needle__input *input, needle_error *err)
{
    char name[LONGEST_NAME];
    size_t size = strlen(input->encoding);
    if (size > 0 && size < sizeof name && !strchr(input->encoding, '/')) {
        char *dash = strrchr(memcpy(name, input->encoding, size + 1), '-');
        if (dash && (strncasecmp(name, "latin-", 6) == 0 || strcasecmp(dash, "-le") == 0 ||
                     strcasecmp(dash, "-be") == 0))
            memmove(dash, dash + 1, strlen(dash));
        input->decoder = iconv_open("UTF-8", name);
        input->decodes = (intptr_t)input->decoder != -1;
        if (input->decodes || errno == ENOMEM)
            return input->decodes ? NEEDLE_OK : needle__no_memory(err);
    }
    return needle__fail(err, NEEDLE_EINVAL,
                        "there is no encoding \"%.*s\"; `iconv --list` has the names, such as windows-1252",
                        LONGEST_NAME, input->encoding);
}

needle_status needle__input_as_text(needle__input *input, needle_error *err)
{
    needle__buf *head = &input->data;
    const char *bom_encoding = encoding_of_bom(head);
    NEEDLE__TRY(refuse_foreign(head, err));
    if (bom_encoding || starts_with(head, UTF8_BOM, 3))
        input->encoding = bom_encoding;
    if (input->encoding) {
        NEEDLE__TRY(open_decoder(input, err));
        input->raw = *head;
        *head = (needle__buf){0};
        /* Broken text stays in `raw` and fails the next fill, whose caller knows the line. */
        if (decode(input, NULL) == NEEDLE_ENOMEM)
            return needle__no_memory(err);
    }
    while (starts_with(head, UTF8_BOM, 3))
        drop_front(head, 3);
    return NEEDLE_OK;
}

void needle__input_drop(needle__input *input, size_t size)
{
    drop_front(&input->data, size);
}

void needle__input_release(needle__input *input)
{
    needle__buf_release(&input->data);
    needle__buf_release(&input->raw);
    if (input->decodes)
        iconv_close(input->decoder);
    input->decodes = false;
}

int needle__input_read_memory(void *context, void *data, size_t capacity, size_t *size)
{
    needle__bytes *in = context;
    *size = NEEDLE__MIN(capacity, in->left);
    if (*size > 0)
        needle__bytes_copy(in, data, *size);
    return 0;
}

static needle_status read_whole(needle__input *input, size_t size, needle_error *err)
{
    NEEDLE__TRY(needle__input_fill(input, HEAD_BYTES, err));
    NEEDLE__TRY(needle__input_as_text(input, err));
    do
        NEEDLE__TRY(needle__input_fill(input, input->data.size + (size - input->bytes_read) + 1, err));
    while (!input->ended);
    return NEEDLE_OK;
}

needle_status needle_text_decode(const void *data, size_t size, const char *encoding, char **text,
                                 size_t *text_size, needle_error *err)
{
    if (!text || !text_size || (!data && size > 0))
        return needle__fail(err, NEEDLE_EINVAL, "an argument is NULL");
    needle__bytes in = {data, size};
    needle__input input = {.read = needle__input_read_memory, .context = &in, .encoding = encoding};
    *text = NULL;
    needle_status st = read_whole(&input, size, err);
    *text_size = st == NEEDLE_OK ? input.data.size : 0;
    if (st == NEEDLE_OK)
        st = needle__buf_finish(&input.data, text, err);
    needle__input_release(&input);
    return st;
}
