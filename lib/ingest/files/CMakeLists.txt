needle_sources(
  bad_rows.c csv.c csv_date.c csv_header.c csv_number.c csv_value.c gzip.c ingest.c input.c
  json_file.c load.c load_arrow.c load_text.c)
needle_requires(zlib)
