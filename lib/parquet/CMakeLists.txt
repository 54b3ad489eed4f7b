needle_sources(
  assemble.c bits.c checksum.c codec.c convert.c copies.c cursor.c delta.c dictionary.c element.c file.c footer.c format.c hybrid.c
  levels.c map.c mapper.c points.c reach.c scan.c schema.c schema_store.c snappy.c split.c spool.c thrift.c values.c
  verify.c walk.c window.c)
needle_requires(libzstd liblz4 libdeflate libbrotlidec)

needle_sources(pandas.c)

if(NEEDLE_WITH_WRITER)
  add_subdirectory(write)
endif()
