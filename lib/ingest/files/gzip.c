#include "ingest/files/gzip.h"

#include <errno.h>
#include <zlib.h>

#include "base/memory.h"

enum { GZIP_HEADER = 16, PACKED_BYTES = 64 << 10 };

struct needle__gzip {
    needle__input *packed;
    z_stream stream;
    bool between_members;
    needle_error failure;
};

bool needle__gzip_starts(const needle__buf *head)
{
    return head->size >= 2 && head->data[0] == 0x1f && head->data[1] == 0x8b;
}

needle__gzip *needle__gzip_open(needle__input *packed)
{
    needle__gzip *g = needle__calloc(1, sizeof *g);
    if (!g || inflateInit2(&g->stream, MAX_WBITS + GZIP_HEADER) != Z_OK) {
        free(g);
        return NULL;
    }
    g->packed = packed;
    g->stream.next_in = packed->data.data;
    g->stream.avail_in = (uInt)packed->data.size;
    return g;
}

static needle_status refill(needle__gzip *g, needle_error *err)
{
    needle__buf *data = &g->packed->data;
    data->size = 0;
    NEEDLE__TRY(needle__input_fill(g->packed, PACKED_BYTES, err));
    g->stream.next_in = data->data;
    g->stream.avail_in = (uInt)data->size;
    return NEEDLE_OK;
}

/* Runs until there is output, or the last member has ended. */
static needle_status unpack(needle__gzip *g, needle_error *err)
{
    for (uInt room = g->stream.avail_out; g->stream.avail_out == room;) {
        if (g->stream.avail_in == 0)
            NEEDLE__TRY(refill(g, err));
        if (g->stream.avail_in == 0 && g->between_members)
            break;
        int result = inflate(&g->stream, Z_NO_FLUSH);
        g->between_members = result == Z_STREAM_END;
        if (g->between_members)
            result = inflateReset(&g->stream);
        if (result == Z_MEM_ERROR)
            return needle__no_memory(err);
        if (result != Z_OK)
            return needle__fail(err, NEEDLE_EINVAL, "its gzip data is %s",
                                result == Z_BUF_ERROR ? "cut short" : "damaged");
    }
    return NEEDLE_OK;
}

int needle__gzip_read(void *gzip, void *data, size_t capacity, size_t *size)
{
    needle__gzip *g = gzip;
    g->stream.next_out = data;
    g->stream.avail_out = (uInt)NEEDLE__MIN(capacity, UINT32_MAX);
    needle_status st = unpack(g, &g->failure);
    *size = (size_t)(g->stream.next_out - (uint8_t *)data);
    return st == NEEDLE_OK ? 0 : EIO;
}

needle_status needle__gzip_close(needle__gzip *gzip, needle_status st, needle_error *err)
{
    if (gzip->failure.status != NEEDLE_OK)
        st = needle__fail(err, gzip->failure.status, "%s", gzip->failure.message);
    inflateEnd(&gzip->stream);
    free(gzip);
    return st;
}
