#include "parquet/map/zones.h"

#include "parquet/map/map.h"

typedef struct {
    uint32_t zone_rows;
    uint32_t count;
} zones_header;

static size_t null_bytes(size_t count)
{
    return (count + 63) / 64 * 8;
}

needle_status needle__zones_find(needle__bytes map, uint64_t rows, needle__zones *out, needle_error *err)
{
    *out = (needle__zones){0};
    if (!(needle__map_flags(map) & NEEDLE__MAP_ZONES))
        return NEEDLE_OK;
    needle__bytes rest;
    zones_header header;
    NEEDLE__TRY(needle__map_rest(map, &rest, err));
    if (!needle__bytes_copy(&rest, &header, sizeof header) || header.zone_rows == 0 ||
        (uint64_t)header.zone_rows * header.count < rows ||
        !needle__bytes_take(&rest, (size_t)header.count * 2 * sizeof(int64_t), &out->bounds) ||
        !needle__bytes_take(&rest, null_bytes(header.count), &out->nulls))
        return needle__fail(err, NEEDLE_ECORRUPT, "the time bounds in the index's map of a file are damaged");
    out->zone_rows = header.zone_rows;
    return NEEDLE_OK;
}

needle_status needle__zones_attach(needle__bytes map, const needle__time_bounds *zones, size_t count,
                                   needle__buf *out, needle_error *err)
{
    needle__bytes rest;
    needle__map_header header;
    if (count > UINT32_MAX)
        return needle__fail(err, NEEDLE_ELIMIT, "the file has more than the limit of 2^42 rows");
    NEEDLE__TRY(needle__map_rest(map, &rest, err));
    memcpy(&header, map.next, sizeof header);
    header.flags |= NEEDLE__MAP_ZONES;
    needle__buf_append(out, &header, sizeof header);
    needle__buf_append(out, map.next + sizeof header, map.left - rest.left - sizeof header);

    needle__buf_append(out, &(zones_header){NEEDLE__ZONE_ROWS, (uint32_t)count}, sizeof(zones_header));
    for (size_t i = 0; i < count; i++)
        needle__buf_append(out, (int64_t[]){zones[i].min_ms, zones[i].max_ms}, 2 * sizeof(int64_t));
    size_t nulls = out->size;
    needle__buf_zeros(out, null_bytes(count));
    NEEDLE__TRY(needle__buf_status(out, err));
    for (size_t i = 0; i < count; i++)
        out->data[nulls + i / 8] |= (uint8_t)(zones[i].nulls << i % 8);
    return NEEDLE_OK;
}
