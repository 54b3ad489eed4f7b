needle_sources(
  arrow_entry.c assemble.c bits.c checksum.c codec.c convert.c page_copies.c cursor.c delta.c dictionary.c element.c
  entries.c file.c footer.c format.c hybrid.c levels.c map.c mapper.c seek_points.c byte_ranges.c rebase.c scan.c schema.c
  schema_store.c snappy.c spark_entry.c split.c file_reader.c thrift.c unshred.c values.c variant.c verify.c page_walk.c window.c
  zone.c)
needle_requires(libzstd liblz4 libdeflate libbrotlidec jansson)

needle_sources(pandas.c)

if(NEEDLE_WITH_WRITER)
  add_subdirectory(write)
endif()
