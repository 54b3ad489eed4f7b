#include "parquet/mapping/page_walk.h"

#include <inttypes.h>

#include "base/memory.h"
#include "parquet/metadata/footer_parse.h"

enum { MAGIC_SIZE = 4, TRAILER_SIZE = 8, USUAL_HEADER = 16 };

/* Tells a Parquet file that lost its end from a file of another kind. */
static needle_status explain_bad_end(needle__file_reader *reader, needle_error *err)
{
    needle__bytes start = {0};
    if (reader->identity.size == 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "not a Parquet file: it is empty");
    if (reader->identity.size >= MAGIC_SIZE)
        NEEDLE__TRY(needle__file_reader_view(reader, 0, MAGIC_SIZE, 0, &start, err));
    if (start.left >= MAGIC_SIZE && memcmp(start.next, "PAR1", MAGIC_SIZE) == 0)
        return needle__fail(err, NEEDLE_ECORRUPT,
                            "the file is truncated or still being written: its Parquet footer is missing");
    return needle__fail(err, NEEDLE_ECORRUPT, "not a Parquet file: it lacks the PAR1 magic bytes");
}

needle_status needle__page_walk_footer(needle__file_reader *reader, needle__arena *arena, needle__footer *out,
                                       uint64_t *data_end, needle_error *err)
{
    const uint8_t *tail;
    uint64_t file_size = reader->identity.size;
    if (file_size < MAGIC_SIZE + TRAILER_SIZE)
        return explain_bad_end(reader, err);
    NEEDLE__TRY(needle__file_reader_tail(reader, TRAILER_SIZE, &tail, err));
    if (memcmp(tail + 4, "PARE", MAGIC_SIZE) == 0)
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "the file is encrypted, and Needle cannot decrypt Parquet");
    if (memcmp(tail + 4, "PAR1", MAGIC_SIZE) != 0)
        return explain_bad_end(reader, err);

    size_t size = needle__load32(tail);
    if (size > NEEDLE__MAX_FOOTER_BYTES)
        return needle__fail(err, NEEDLE_ELIMIT, "its footer claims %zu bytes, past the limit of %d MiB", size,
                            NEEDLE__MAX_FOOTER_BYTES >> 20);
    if (size > file_size - MAGIC_SIZE - TRAILER_SIZE)
        return needle__fail(err, NEEDLE_ECORRUPT, "its footer claims %zu bytes, in a file of %" PRIu64, size,
                            file_size);
    NEEDLE__TRY(needle__file_reader_tail(reader, size + TRAILER_SIZE, &tail, err));
    *data_end = file_size - TRAILER_SIZE - size;
    return needle__footer_parse(arena, (needle__bytes){tail, size}, out, err);
}

/* Statistics can make a header long, so a short parse asks for more. Moves *offset past it. */
static needle_status read_header(const needle__page_walk *walk, uint64_t *offset, needle__page_header *header,
                                 needle_error *err)
{
    uint64_t left =
        *offset < walk->data_end ? NEEDLE__MIN(walk->data_end - *offset, NEEDLE__MAX_PAGE_BYTES) : 0;
    if (left == 0)
        return needle__fail(err, NEEDLE_ECORRUPT, "it lies past the end of the file's data");
    for (size_t size = NEEDLE__MIN(left, USUAL_HEADER);;) {
        needle__bytes view;
        bool cut;
        NEEDLE__TRY(needle__file_reader_view(walk->reader, *offset, size, walk->horizon, &view, err));
        size = view.left = NEEDLE__MIN(view.left, left);
        needle_status st = needle__page_header_parse(&view, header, &cut, err);
        if (st == NEEDLE_OK)
            *offset += size - view.left;
        if (!cut || size == left)
            return st;
        size = NEEDLE__MIN(size * 2, left);
    }
}

/* Maps the page at *offset, moves past it, and takes its entries off *entries. */
static needle_status walk_page(const needle__page_walk *walk, needle__stored_page page, size_t number,
                               uint64_t *offset, int64_t *entries, needle_error *err)
{
    needle__page_header header;
    needle__bytes stored;
    NEEDLE__TRY(needle__control_check(walk->reader->control, err));
    NEEDLE__TRY(read_header(walk, offset, &header, err));
    size_t size = (size_t)header.stored_size;
    if (size > walk->data_end - *offset)
        return needle__fail(err, NEEDLE_ECORRUPT, "it runs past the end of the file's data");
    NEEDLE__TRY(needle__file_reader_view(walk->reader, *offset, size, walk->horizon, &stored, err));

    page.header = &header;
    stored.left = size;
    page.offset = needle__page_copies_place(walk->copies, page.leaf, number, stored, *offset);
    page.stored = stored.next;
    NEEDLE__TRY(needle__mapper_add(walk->mapper, &page, err));
    if (walk->keep)
        NEEDLE__TRY(needle__file_reader_keep(walk->reader, page.offset, stored, err));
    *offset += size;
    if (header.type == NEEDLE__PAGE_DATA || header.type == NEEDLE__PAGE_DATA_V2)
        *entries -= header.entries;
    return NEEDLE_OK;
}

needle_status needle__page_walk_chunk(const needle__page_walk *walk, const needle__schema *schema,
                                      const needle__row_group *group, size_t leaf, needle_error *err)
{
    const needle__chunk *chunk = &group->chunks[leaf];
    if (chunk->encrypted)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "it is encrypted, and Needle cannot decrypt Parquet");
    if (chunk->external)
        return needle__fail(err, NEEDLE_EUNSUPPORTED,
                            "its pages are in another file; this one only describes them");
    if (!chunk->described || chunk->start < MAGIC_SIZE ||
        chunk->physical != (int32_t)schema->leaves[leaf].physical)
        return needle__fail(err, NEEDLE_ECORRUPT, "its entry in the footer is damaged");

    /* The chunk's stated size is no bound: some writers left the dictionary's header out of it. */
    needle__stored_page page = {.leaf = leaf, .codec = (needle__codec)chunk->codec};
    uint64_t offset = (uint64_t)chunk->start;
    int64_t entries = schema->leaves[leaf].max_rep > 0 ? chunk->entries : group->rows;
    for (size_t number = 0; entries > 0; number++) {
        uint64_t start = offset;
        needle_status st = walk_page(walk, page, number, &offset, &entries, err);
        if (st == NEEDLE_ECORRUPT || st == NEEDLE_ELIMIT || st == NEEDLE_EUNSUPPORTED)
            return needle__error_prefix(err, st, "page %zu, at byte %" PRIu64, number, start);
        NEEDLE__TRY(st);
    }
    return needle__mapper_end_chunk(walk->mapper, leaf, (uint64_t)group->rows, err);
}
