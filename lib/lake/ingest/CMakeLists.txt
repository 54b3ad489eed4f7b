needle_sources(append.c dead_letters.c intake.c json_rows.c notes.c rules.c)
needle_sources(arrow.c bad_rows.c csv.c csv_date.c csv_header.c csv_number.c csv_value.c)
needle_sources(gzip.c ingest.c input.c json_file.c load.c text.c)
needle_requires(zlib)
