if(NEEDLE_WITH_ICEBERG AND NEEDLE_WITH_WRITER)
  needle_sources(
    avro_writer.c delete_writer.c hadoop_commit.c manifest_list.c manifest_reader.c manifest_writer.c
    partition_type.c rebase.c rest_commit.c roaring_writer.c snapshot.c summary.c version.c writer.c)
endif()
