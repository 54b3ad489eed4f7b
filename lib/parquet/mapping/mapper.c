#include "parquet/mapping/mapper.h"

#include <inttypes.h>

#include "base/memory.h"
#include "parquet/encoding/values.h"
#include "parquet/map/checksum.h"
#include "parquet/mapping/seek_points.h"
#include "parquet/mapping/split.h"

typedef struct {
    needle__buf pages;
    uint64_t rows;        /* begun so far */
    uint64_t chunk_start; /* the row where the current chunk began */
    bool has_dictionary;  /* in the current chunk */
    uint32_t dictionary;
} leaf_state;

struct needle__mapper {
    needle__page_input input; /* first, so that it can be cast; serves the page at hand */
    const needle__stored_page *current;
    const needle__schema *schema;
    bool fine;
    uint32_t flags;
    leaf_state *leaves;
    needle__buf dictionaries;
    needle__buf blocks;
    needle__splitter splitter;
    needle__page_loader loader;
    needle__levels levels;
};

static needle_status read_current(needle__page_input *self, uint64_t offset, size_t size, uint8_t *room,
                                  const uint8_t **out, needle_error *err)
{
    const needle__stored_page *page = ((needle__mapper *)self)->current;
    (void)size, (void)room, (void)err;
    *out = page->stored + (offset - page->offset);
    return NEEDLE_OK;
}

needle_status needle__mapper_open(const needle__schema *schema, bool fine, needle__mapper **out,
                                  needle_error *err)
{
    needle__mapper *m = needle__calloc(1, sizeof *m);
    leaf_state *leaves = needle__calloc(schema->leaf_count, sizeof *leaves);
    *out = NULL;
    if (!m || !leaves) {
        free(m);
        free(leaves);
        return needle__no_memory(err);
    }
    m->input = (needle__page_input){.read = read_current};
    m->schema = schema;
    m->fine = fine;
    m->leaves = leaves;
    *out = m;
    return NEEDLE_OK;
}

void needle__mapper_close(needle__mapper *m)
{
    if (!m)
        return;
    for (size_t i = 0; i < m->schema->leaf_count; i++)
        needle__buf_release(&m->leaves[i].pages);
    free(m->leaves);
    needle__buf_release(&m->dictionaries);
    needle__buf_release(&m->blocks);
    needle__splitter_release(&m->splitter);
    needle__page_loader_release(&m->loader);
    needle__levels_release(&m->levels);
    free(m);
}

/* Moves *offset past one stream of a v1 page's levels. */
static needle_status measure_levels(needle__window *raw, needle__page *page, unsigned max, int32_t encoding,
                                    uint8_t packed_flag, uint32_t *offset, needle_error *err)
{
    uint64_t size;
    const uint8_t *prefix;
    if (max == 0)
        return NEEDLE_OK;
    if (encoding == NEEDLE__ENCODING_BIT_PACKED) {
        page->flags |= packed_flag;
        size = ((uint64_t)page->entries * (32 - (unsigned)__builtin_clz(max)) + 7) / 8;
    } else if (encoding == NEEDLE__ENCODING_RLE) {
        NEEDLE__TRY(needle__window_need(raw, *offset, sizeof(uint32_t), &prefix, err));
        size = sizeof(uint32_t) + needle__load32(prefix);
    } else {
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "encoding %d (%s) is not supported for levels",
                            encoding, needle__encoding_name(encoding));
    }
    if (size > page->raw_size - *offset)
        return needle__fail(err, NEEDLE_ECORRUPT, "its levels run past its end");
    *offset += (uint32_t)size;
    return NEEDLE_OK;
}

/* Counts rows and values from the levels themselves; a v2 header's counts are not trusted. */
static needle_status count_entries(needle__mapper *m, needle__window *raw, needle__page *page,
                                   bool *continues, needle_error *err)
{
    const needle__page_header *h = m->current->header;
    const needle__leaf *leaf = &m->schema->leaves[m->current->leaf];
    if (page->flags & NEEDLE__PAGE_V2) {
        page->def_start = (uint32_t)h->rep_size;
        page->body = page->def_start + (uint32_t)h->def_size;
    } else {
        NEEDLE__TRY(measure_levels(raw, page, leaf->max_rep, h->rep_encoding, NEEDLE__PAGE_REP_BIT_PACKED,
                                   &page->def_start, err));
        page->body = page->def_start;
        NEEDLE__TRY(measure_levels(raw, page, leaf->max_def, h->def_encoding, NEEDLE__PAGE_DEF_BIT_PACKED,
                                   &page->body, err));
    }

    size_t values = page->entries, rows = page->entries;
    page->values = leaf->max_def > 0 ? 0 : page->entries; /* so that the definition levels are opened */
    NEEDLE__TRY(needle__levels_open(&m->levels, leaf, page, raw, err));
    if (leaf->max_def > 0)
        NEEDLE__TRY(needle__hybrid_count(&m->levels.def.hybrid, page->entries, leaf->max_def, &values, err));
    if (leaf->max_rep > 0) {
        uint32_t first;
        NEEDLE__TRY(needle__hybrid_read(&m->levels.rep.hybrid, &first, 1, err));
        NEEDLE__TRY(needle__hybrid_count(&m->levels.rep.hybrid, page->entries - 1, 0, &rows, err));
        *continues = first != 0;
        rows++;
    }
    page->values = (uint32_t)values;
    page->rows = (uint32_t)rows;
    return NEEDLE_OK;
}

/* Reads what precedes a page's first value, and sets *entry to where decoding starts. */
static needle_status find_entry(const leaf_state *state, needle__window *raw, needle__page *page,
                                size_t *entry, needle_error *err)
{
    const uint8_t *width;
    size_t end = page->body;
    *entry = page->body;
    if (page->values == 0)
        return NEEDLE_OK;
    switch (page->encoding) {
    case NEEDLE__ENCODING_RLE_DICTIONARY:
        if (!state->has_dictionary)
            return needle__fail(err, NEEDLE_ECORRUPT, "it refers to a dictionary, and its chunk has none");
        NEEDLE__TRY(needle__window_need(raw, (*entry)++, 1, &width, err));
        page->detail = state->dictionary;
        page->bit_width = *width;
        return *width <= 32 ? NEEDLE_OK
                            : needle__fail(err, NEEDLE_ECORRUPT, "its indices claim %u bits each", *width);
    case NEEDLE__ENCODING_RLE:
        page->bit_width = 1;
        *entry += sizeof(uint32_t);
        return NEEDLE_OK;
    case NEEDLE__ENCODING_DELTA_BYTE_ARRAY:
    case NEEDLE__ENCODING_DELTA_LENGTH_BYTE_ARRAY:
        if (page->encoding == NEEDLE__ENCODING_DELTA_BYTE_ARRAY)
            NEEDLE__TRY(needle__delta_end(raw, end, &end, err));
        NEEDLE__TRY(needle__delta_end(raw, end, &end, err));
        page->detail = (uint32_t)end;
        return NEEDLE_OK;
    default:
        return NEEDLE_OK;
    }
}

/* Fills in what the header alone tells. */
static needle_status describe(const needle__stored_page *in, const needle__leaf *leaf, needle__page *page,
                              needle_error *err)
{
    const needle__page_header *h = in->header;
    bool dictionary = h->type == NEEDLE__PAGE_DICTIONARY;
    int32_t encoding = h->encoding;
    if (encoding == NEEDLE__ENCODING_PLAIN_DICTIONARY)
        encoding = dictionary ? NEEDLE__ENCODING_PLAIN : NEEDLE__ENCODING_RLE_DICTIONARY;
    if (dictionary && encoding != NEEDLE__ENCODING_PLAIN)
        return needle__fail(err, NEEDLE_EUNSUPPORTED, "encoding %d (%s) is not supported for a dictionary",
                            encoding, needle__encoding_name(encoding));
    NEEDLE__TRY(needle__encoding_check(leaf, encoding, err));
    NEEDLE__TRY(needle__codec_check((int32_t)in->codec, err));
    *page = (needle__page){
        .offset = in->offset,
        .stored_size = (uint32_t)h->stored_size,
        .raw_size = (uint32_t)h->raw_size,
        .rows = (uint32_t)h->entries,
        .entries = (uint32_t)h->entries,
        .values = (uint32_t)h->entries,
        .encoding = (uint8_t)encoding,
        .codec = (uint8_t)in->codec,
        .flags = h->type == NEEDLE__PAGE_DATA_V2 ? NEEDLE__PAGE_V2 : 0,
    };
    return NEEDLE_OK;
}

/* Leaves the page's blocks in the splitter. */
static needle_status analyse(needle__mapper *m, needle__page *page, bool *continues, needle_error *err)
{
    const needle__stored_page *in = m->current;
    needle__leaf leaf = m->schema->leaves[in->leaf];
    needle__buf *blocks = &m->splitter.blocks;
    const uint8_t *bytes = NULL;
    const bool fine = m->fine;
    NEEDLE__TRY(fine ? needle__split_fine(&m->splitter, in, &bytes, err)
                     : needle__split_coarse(&m->splitter, in, err));
    page->block_count = (uint32_t)(blocks->size / sizeof(needle__block));

    needle__window whole = needle__window_over(bytes, page->raw_size),
                   *raw = fine ? &whole : &m->loader.window;
    if (!fine)
        needle__page_loader_open(&m->loader, &m->input,
                                 (needle__page_ref){page, (const needle__block *)blocks->data}, false, false);
    if (in->header->type == NEEDLE__PAGE_DICTIONARY)
        leaf.max_def = leaf.max_rep = 0;
    else
        NEEDLE__TRY(count_entries(m, raw, page, continues, err));

    size_t entry;
    NEEDLE__TRY(find_entry(&m->leaves[in->leaf], raw, page, &entry, err));
    for (size_t b = 0; b < page->block_count; b++)
        ((needle__block *)blocks->data)[b].entry = (uint32_t)entry;
    if (!fine)
        return NEEDLE_OK;
    NEEDLE__TRY(needle__seek_points_find(&leaf, page, raw, blocks, &m->levels, err));
    return needle__checksums_take(page, in->stored, blocks, err);
}

needle_status needle__mapper_add(needle__mapper *m, const needle__stored_page *in, needle_error *err)
{
    const needle__page_header *h = in->header;
    leaf_state *state = &m->leaves[in->leaf];
    bool dictionary = h->type == NEEDLE__PAGE_DICTIONARY, continues = false;
    if (h->has_crc && !in->raw)
        NEEDLE__TRY(needle__crc_check(in->stored, (size_t)h->stored_size, h->crc, err));
    if (!dictionary && ((h->type != NEEDLE__PAGE_DATA && h->type != NEEDLE__PAGE_DATA_V2) || h->entries == 0))
        return NEEDLE_OK;
    if (dictionary && state->has_dictionary)
        return needle__fail(err, NEEDLE_ECORRUPT, "it is its chunk's second dictionary");

    needle__page page;
    m->current = in;
    NEEDLE__TRY(describe(in, &m->schema->leaves[in->leaf], &page, err));
    needle_status st = analyse(m, &page, &continues, err);
    needle__page_loader_close(&m->loader);
    NEEDLE__TRY(st);
    if (continues && state->rows == state->chunk_start)
        return needle__fail(err, NEEDLE_ECORRUPT, "it continues a row that never began");
    if (m->blocks.size / sizeof(needle__block) > INT32_MAX)
        return needle__fail(err, NEEDLE_ELIMIT, "the file has more than the limit of 2^31 blocks");

    if (dictionary) {
        state->has_dictionary = true;
        state->dictionary = (uint32_t)(m->dictionaries.size / sizeof page);
    } else {
        page.first_row = state->rows - continues;
        state->rows = page.first_row + page.rows;
    }
    page.first_block = (uint32_t)(m->blocks.size / sizeof(needle__block));
    if (!needle__buf_append(&m->blocks, m->splitter.blocks.data, m->splitter.blocks.size) ||
        !needle__buf_append(dictionary ? &m->dictionaries : &state->pages, &page, sizeof page))
        return needle__no_memory(err);
    return NEEDLE_OK;
}

needle_status needle__mapper_end_chunk(needle__mapper *m, size_t leaf, uint64_t rows, needle_error *err)
{
    leaf_state *state = &m->leaves[leaf];
    if (state->rows - state->chunk_start != rows)
        return needle__fail(err, NEEDLE_ECORRUPT,
                            "its pages hold %" PRIu64 " rows, but the footer says %" PRIu64,
                            state->rows - state->chunk_start, rows);
    state->chunk_start = state->rows;
    state->has_dictionary = false;
    return NEEDLE_OK;
}

void needle__mapper_flag(needle__mapper *m, uint32_t flags)
{
    m->flags |= flags;
}

needle__leaf_map needle__mapper_leaf(const needle__mapper *m, size_t leaf)
{
    const needle__buf *pages = &m->leaves[leaf].pages;
    return (needle__leaf_map){
        (const needle__page *)pages->data,          pages->size / sizeof(needle__page),
        (const needle__page *)m->dictionaries.data, m->dictionaries.size / sizeof(needle__page),
        (const needle__block *)m->blocks.data,      m->blocks.size / sizeof(needle__block),
    };
}

void needle__mapper_forget(needle__mapper *m)
{
    for (size_t i = 0; i < m->schema->leaf_count; i++)
        m->leaves[i].pages.size = 0;
    m->dictionaries.size = m->blocks.size = 0;
}

needle_status needle__mapper_finish(needle__mapper *m, uint64_t checksum, needle__buf *out, needle_error *err)
{
    size_t leaf_count = m->schema->leaf_count, pages = m->dictionaries.size / sizeof(needle__page);
    for (size_t i = 0; i < leaf_count; i++)
        pages += m->leaves[i].pages.size / sizeof(needle__page);
    needle__map_header header = {NEEDLE__MAP_VERSION, (uint16_t)m->flags, (uint32_t)leaf_count,
                                 (uint32_t)pages, (uint32_t)(m->blocks.size / sizeof(needle__block))};
    needle__buf_append(out, &header, sizeof header);
    needle__buf_append(out, &checksum, sizeof checksum);

    uint32_t start = (uint32_t)(m->dictionaries.size / sizeof(needle__page));
    for (size_t i = 0; i < (leaf_count + 2) / 2 * 2; i++) {
        needle__buf_append(out, &start, sizeof start);
        start += i < leaf_count ? (uint32_t)(m->leaves[i].pages.size / sizeof(needle__page)) : 0;
    }
    needle__buf_append(out, m->dictionaries.data, m->dictionaries.size);
    for (size_t i = 0; i < leaf_count; i++)
        needle__buf_append(out, m->leaves[i].pages.data, m->leaves[i].pages.size);
    needle__buf_append(out, m->blocks.data, m->blocks.size);
    return needle__buf_status(out, err);
}
