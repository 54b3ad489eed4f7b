#include "parquet/verify.h"

#include "parquet/mapping/file_reader.h"
#include "parquet/scan.h"
#include "store/uri.h"

static needle_status check_checksum(needle_store *store, const needle__mapped_file *file,
                                    const needle__identity *version, const needle__control *control,
                                    needle_error *err)
{
    needle__file_reader reader;
    uint64_t checksum = 0;
    needle_status st = needle__file_reader_open(&reader, store, file->uri, version, control, err);
    if (st == NEEDLE_OK)
        st = needle__file_reader_start_checksum(&reader, err);
    if (st == NEEDLE_OK)
        st = needle__file_reader_checksum(&reader, &checksum, err);
    needle__file_reader_release(&reader);
    if (st != NEEDLE_OK || checksum == needle__map_file_checksum(file->map))
        return st;
    return needle__fail(err, NEEDLE_ECORRUPT, "%s: its checksum does not match" NEEDLE__CHECKSUM_ADVICE,
                        needle__uri_show(file->uri).text);
}

/* Mapping a file reads and checks every page. */
static needle_status check_pages(needle_store *store, const needle__mapped_file *file,
                                 const needle__identity *version, const needle__control *control,
                                 needle_error *err)
{
    needle__scan *scan;
    needle__column *batch = NULL;
    NEEDLE__TRY(needle__scan_open(store, file->uri, version, control, &scan, err));
    needle_status st = needle__scan_select(scan, NULL, 0, true, err);
    do {
        if (st == NEEDLE_OK)
            st = needle__scan_next(scan, &batch, err);
    } while (st == NEEDLE_OK && batch);
    needle__scan_close(scan);
    return st;
}

needle_status needle__parquet_verify(needle_store *store, const needle__mapped_file *file,
                                     const needle__control *control, needle_error *err)
{
    needle__identity version;
    needle_status st = needle__store_stat(store, file->uri, &version, control, err);
    if (st == NEEDLE_ENOTFOUND || (st == NEEDLE_OK && version.size != file->identity.size))
        return needle__fail_stale(file->uri, &file->identity, st == NEEDLE_OK ? &version : NULL, err);
    NEEDLE__TRY(st);
    /* A read of no particular version passes the disk cache by, which would hide damage at the store. */
    version = needle__identity_of_size(version.size);
    if (needle__map_has_checksums(file->map))
        return check_checksum(store, file, &version, control, err);
    return check_pages(store, file, &version, control, err);
}
