if(NEEDLE_WITH_ICEBERG AND NEEDLE_WITH_WRITER)
  needle_sources(
    base.c deleted_entries.c erase.c history.c holders.c index_filter.c job.c metrics.c optimize.c output.c
    partitions.c reader.c rounds.c write_schema.c)
else()
  needle_sources(off.c)
endif()
