#include "query/cursor/cursor_format.h"

#include "base/digest.h"
#include "base/hash.h"
#include "base/memory.h"

enum { VERSION = 1 };

static bool is_run(needle__position_kind kind)
{
    return kind == NEEDLE__AT_START || kind == NEEDLE__AT_END;
}

static void put_time(needle__row_time time, needle__buf *out)
{
    int64_t low = (int64_t)(uint64_t)time.ns;
    needle__buf_byte(out, time.null);
    needle__buf_varint(out, needle__zigzag(low));
    needle__buf_varint(out, needle__zigzag((int64_t)((time.ns - low) >> 64)));
}

/* Each mark is the step from the hash before it, whose low bit says that a count other than 1 follows. */
static void put_marks(needle__marks marks, needle__buf *out)
{
    uint64_t before = 0;
    needle__buf_varint(out, marks.count);
    for (size_t i = 0; i < marks.count; i++) {
        const needle__page_mark *mark = &marks.items[i];
        needle__buf_varint(out, (mark->hash - before) << 1 | (mark->count != 1));
        if (mark->count != 1)
            needle__buf_varint(out, mark->count);
        before = mark->hash;
    }
}

static void put_position(const needle__position *position, needle__buf *out)
{
    if (position->kind == NEEDLE__IN_FILE) {
        needle__buf_varint(out, position->file);
        needle__buf_append(out, &position->row, sizeof position->row);
    } else {
        put_time(position->time, out);
    }
    if (position->kind == NEEDLE__IN_TIE)
        needle__buf_varint(out, position->floor);
    if (position->kind != NEEDLE__PAST_TIME)
        put_marks(position->marks, out);
    if (position->kind == NEEDLE__IN_FILE) {
        put_marks(position->history, out);
        put_marks(position->ahead, out);
        needle__buf_varint(out, position->returned);
        needle__buf_varint(out, position->digest);
    }
}

void needle__cursor_encode(const needle__paging *paging, const needle__position *const *positions,
                           size_t count, needle__buf *out)
{
    needle__buf raw = {0};
    needle__buf_byte(&raw, VERSION);
    needle__buf_append(&raw, &paging->fingerprint, sizeof paging->fingerprint);
    needle__buf_varint(&raw, paging->offset);
    needle__buf_varint(&raw, paging->hashed);
    needle__buf_append(&raw, &paging->columns, sizeof paging->columns);
    for (size_t first = 0, end; first < count; first = end) {
        needle__position_kind kind = positions[first]->kind;
        end = first + 1;
        while (is_run(kind) && end < count && positions[end]->kind == kind)
            end++;
        needle__buf_byte(&raw, (uint8_t)kind);
        if (is_run(kind))
            needle__buf_varint(&raw, end - first);
        else
            put_position(positions[first], &raw);
    }
    uint32_t checksum = (uint32_t)needle__hash(raw.data, raw.size, 0);
    needle__buf_append(&raw, &checksum, sizeof checksum);
    needle__buf_base64(out, raw.data, raw.size, NEEDLE__BASE64_URL);
    out->failed |= raw.failed;
    needle__buf_release(&raw);
}

static needle_status damaged(needle_error *err)
{
    return needle__fail(err, NEEDLE_EINVAL,
                        "the cursor is damaged or incomplete; pass the `next` of a reply exactly as it is");
}

static bool take_time(needle__bytes *in, needle__row_time *out)
{
    const int64_t most_high = INT64_C(1) << 50; /* above any int64 count of days */
    uint8_t null;
    uint64_t low, high;
    if (!needle__bytes_copy(in, &null, 1) || !needle__bytes_varint(in, &low) ||
        !needle__bytes_varint(in, &high) || high > (uint64_t)most_high)
        return false;
    out->null = null != 0;
    out->ns = needle__unzigzag(high) * ((__int128)1 << 64) + needle__unzigzag(low);
    return true;
}

static needle_status take_marks(needle__bytes *in, needle__arena *arena, needle__marks *out,
                                needle_error *err)
{
    uint64_t count, hash = 0;
    if (!needle__bytes_varint(in, &count) || count > in->left)
        return damaged(err);
    out->items = needle__arena_alloc(arena, count, sizeof *out->items);
    if (!out->items)
        return needle__no_memory(err);
    for (; out->count < count; out->count++) {
        needle__page_mark *mark = &out->items[out->count];
        uint64_t step;
        mark->count = 1;
        if (!needle__bytes_varint(in, &step) || (step & 1 && !needle__bytes_varint(in, &mark->count)))
            return damaged(err);
        hash += step >> 1;
        if (hash >> NEEDLE__MARK_BITS || (step >> 1 == 0 && out->count > 0))
            return damaged(err);
        mark->hash = hash;
    }
    return NEEDLE_OK;
}

static needle_status take_position(needle__bytes *in, needle__arena *arena, needle__position *out,
                                   needle_error *err)
{
    bool whole;
    if (out->kind == NEEDLE__IN_FILE)
        whole = needle__bytes_varint(in, &out->file) && needle__bytes_copy(in, &out->row, sizeof out->row);
    else
        whole = take_time(in, &out->time);
    if (!whole || (out->kind == NEEDLE__IN_TIE && !needle__bytes_varint(in, &out->floor)))
        return damaged(err);
    if (out->kind != NEEDLE__PAST_TIME)
        NEEDLE__TRY(take_marks(in, arena, &out->marks, err));
    if (out->kind != NEEDLE__IN_FILE)
        return NEEDLE_OK;
    NEEDLE__TRY(take_marks(in, arena, &out->history, err));
    NEEDLE__TRY(take_marks(in, arena, &out->ahead, err));
    if (!needle__bytes_varint(in, &out->returned) || !needle__bytes_varint(in, &out->digest))
        return damaged(err);
    out->rows_ahead = needle__marks_total(out->ahead);
    bool few = NEEDLE__MAX(out->rows_ahead, needle__marks_total(out->history)) <= NEEDLE__MOST_MARKED_ROWS;
    return few ? NEEDLE_OK : damaged(err);
}

static needle_status take_runs(needle__bytes in, needle__arena *arena, needle__position **positions,
                               size_t count, needle_error *err)
{
    for (size_t done = 0; done < count;) {
        uint8_t kind;
        uint64_t keys = 1;
        if (!needle__bytes_copy(&in, &kind, 1) || kind > NEEDLE__IN_FILE)
            return damaged(err);
        needle__position *position = needle__arena_alloc(arena, 1, sizeof *position);
        if (!position)
            return needle__no_memory(err);
        position->kind = (needle__position_kind)kind;
        if (!is_run(position->kind))
            NEEDLE__TRY(take_position(&in, arena, position, err));
        else if (!needle__bytes_varint(&in, &keys) || keys == 0 || keys > count - done)
            return damaged(err);
        for (; keys > 0; keys--)
            positions[done++] = position;
    }
    return in.left == 0 ? NEEDLE_OK : damaged(err);
}

static needle_status take_header(needle__bytes *in, needle__paging *paging, needle_error *err)
{
    uint8_t version;
    uint64_t fingerprint;
    if (in->left <= sizeof(uint32_t))
        return damaged(err);
    in->left -= sizeof(uint32_t);
    if (needle__load32(in->next + in->left) != (uint32_t)needle__hash(in->next, in->left, 0) ||
        !needle__bytes_copy(in, &version, 1))
        return damaged(err);
    if (version != VERSION)
        return needle__fail(err, NEEDLE_EINVAL,
                            "the cursor has version %u, and this release reads version %d; start again "
                            "without it",
                            version, VERSION);
    if (!needle__bytes_copy(in, &fingerprint, sizeof fingerprint) ||
        !needle__bytes_varint(in, &paging->offset) || !needle__bytes_varint(in, &paging->hashed) ||
        !needle__bytes_copy(in, &paging->columns, sizeof paging->columns))
        return damaged(err);
    if (fingerprint != paging->fingerprint)
        return needle__fail(err, NEEDLE_EINVAL,
                            "the cursor belongs to another query; the table, keys, columns, filter, time "
                            "bounds and order must be those of the page before");
    return NEEDLE_OK;
}

needle_status needle__cursor_decode(const char *text, needle__paging *paging, needle__arena *arena,
                                    needle__position **positions, size_t count, needle_error *err)
{
    static const char blanks[] = " \t\r\n";
    text += strspn(text, blanks);
    size_t size = strlen(text);
    while (size > 0 && strchr(blanks, text[size - 1]))
        size--;
    if (size == 0 || (size == strlen("null") && strncmp(text, "null", size) == 0))
        return needle__fail(err, NEEDLE_EINVAL,
                            "the cursor is empty; the first page takes none, and the last page gives none");

    needle__buf raw = {0};
    needle_status st = NEEDLE_OK;
    if (!needle__buf_unbase64(&raw, text, size, NEEDLE__BASE64_URL))
        st = raw.failed ? needle__no_memory(err) : damaged(err);
    needle__bytes in = needle__buf_bytes(&raw);
    if (st == NEEDLE_OK)
        st = take_header(&in, paging, err);
    if (st == NEEDLE_OK)
        st = take_runs(in, arena, positions, count, err);
    needle__buf_release(&raw);
    return st;
}
