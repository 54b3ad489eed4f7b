if(NOT NEEDLE_WITH_ICEBERG)
  needle_sources(disabled.c)
  return()
endif()

needle_sources(
  catalog.c delete_index.c deletes.c equality_deletes.c hadoop_catalog.c iceberg.c
  lease.c live_files.c manifest.c metadata.c partition.c position_deletes.c puffin.c rest_client.c rest_session.c signer.c schema.c)
needle_requires(jansson zlib)
