needle_sources(decompress.c avro/reader.c avro/schema.c roaring/roaring.c)
needle_requires(jansson libzstd zlib)
needle_requires_library(snappy snappy-c.h)
