/* Reads manifest lists and manifests. The live entries of a manifest are reduced to a compact, packed
 * form, which is also what an index remembers of it. Manifests never change, so each is read only once. */
#ifndef NEEDLE_SOURCE_ICEBERG_MANIFEST_H
#define NEEDLE_SOURCE_ICEBERG_MANIFEST_H

#include "source/iceberg/metadata.h"

typedef enum {
    NEEDLE__ICE_DATA = 0, /* the first three are the manifest's `content` */
    NEEDLE__ICE_POSITIONS = 1,
    NEEDLE__ICE_EQUALITY = 2,
    NEEDLE__ICE_VECTOR = 3
} needle__ice_content;

/* A live file. It borrows from the packed form. */
typedef struct {
    needle__ice_content content;
    const char *path; /* as the manifest spells it */
    int64_t sequence; /* the data sequence number */
    uint64_t size;
    uint64_t rows;
    needle__bytes partition; /* see partition.h */

    const char *target;   /* the one data file whose rows it deletes, or "" */
    uint64_t blob_offset; /* of a vector in its Puffin file */
    uint64_t blob_size;
    needle__bytes ids; /* of equality columns: sorted int32 values */
} needle__ice_entry;

/* A manifest as its list describes it; -1 stands for what that leaves out. */
typedef struct {
    const char *path;
    int64_t length;
    int64_t spec_id;
    int64_t sequence;
    int64_t live_files;
    int64_t content; /* 0: data files; 1: delete files */
    needle__bytes packed;
} needle__ice_manifest;

/* Appends a needle__ice_manifest to `out` for each in the list. Sets *open_ended if the file ends where a
 * writer could have gone on with another block, since Avro has no mark for the end. */
needle_status needle__ice_list_read(needle__arena *arena, needle__bytes file, needle__buf *out,
                                    bool *open_ended, needle_error *err);

/* Appends the packed form of a manifest. Refuses live files that are encrypted, or are not Parquet. */
needle_status needle__ice_manifest_pack(const needle__ice_metadata *table,
                                        const needle__ice_manifest *manifest, needle__bytes file,
                                        needle__buf *out, needle_error *err);

/* Takes one entry from the packed form. `sequence` is the manifest's, which an added entry may inherit. */
bool needle__ice_entry_unpack(needle__bytes *in, int64_t sequence, needle__ice_entry *out);

#endif
