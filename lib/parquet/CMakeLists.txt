needle_sources(
  format/format.c format/thrift.c
  metadata/arrow_hints.c metadata/element_type.c metadata/footer.c
  metadata/footer_parse.c metadata/java_zone.c metadata/pandas.c
  metadata/schema.c metadata/schema_codec.c metadata/spark_hints.c metadata/table_variants.c metadata/type_hints.c
  map/checksum.c map/map.c map/zones.c
  page/codec.c page/shared_input.c page/snappy.c page/window.c
  encoding/bits.c encoding/delta.c encoding/dictionary.c encoding/hybrid.c encoding/levels.c encoding/values.c
  logical/from_physical.c logical/rebase.c logical/unshred.c logical/variant.c
  read/assemble.c read/byte_ranges.c read/cost.c read/cursor.c
  mapping/file_reader.c mapping/mapper.c mapping/page_copies.c mapping/page_walk.c mapping/seek_points.c
  mapping/split.c
  api.c scan.c verify.c)
needle_requires(libzstd liblz4 libdeflate libbrotlidec jansson)

if(NEEDLE_WITH_WRITER)
  add_subdirectory(write)
endif()
