needle_sources(
  bounds.c choose_encoding.c chunk.c compress.c dictionary.c elements.c encode.c type_hints.c file_writer.c frames.c geometry.c layout.c
  metadata.c place.c plan.c shred.c small_groups.c statistics.c thrift.c)
needle_requires(libzstd liblz4 libdeflate snappy thrift_c_glib)
