needle_sources(hash_map.c roaring/deletion_vector.c roaring/roaring.c table_path.c)
needle_requires(jansson zlib)

if(NEEDLE_WITH_ICEBERG)
  needle_sources(decompress.c avro/reader.c avro/schema.c)
  needle_requires(libzstd)
  needle_requires_library(snappy snappy-c.h)
endif()
