/* Encodes one manifest in memory, and keeps the counts and ranges that its manifest list needs. */
#ifndef NEEDLE_ICEBERG_WRITER_MANIFEST_WRITER_H
#define NEEDLE_ICEBERG_WRITER_MANIFEST_WRITER_H

#include "iceberg_writer/avro_writer.h"
#include "iceberg_writer/file.h"
#include "iceberg_writer/manifest_list.h"
#include "iceberg_writer/partition_type.h"

typedef struct {
    const needle__ice_version *version;
    needle__avro_writer avro; /* the caller releases it, after a failure too */
    needle__ice_partition_type partition;
    needle__ice_listed listed; /* all but the path, once it is finished */
} needle__ice_manifest_writer;

/* `listed` gives the manifest's content, spec id, sequence number and snapshot id. */
needle_status needle__ice_manifest_start(needle__ice_manifest_writer *writer,
                                         const needle__ice_version *version, needle__arena *arena,
                                         const needle__ice_listed *listed, needle_error *err);
needle_status needle__ice_manifest_add(needle__ice_manifest_writer *writer, needle__ice_status status,
                                       const needle__ice_file *file, needle_error *err);
needle_status needle__ice_manifest_finish(needle__ice_manifest_writer *writer, needle_error *err);

#endif
