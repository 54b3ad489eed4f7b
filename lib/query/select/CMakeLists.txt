needle_sources(file_position.c order.c paging.c pieces.c select.c sieve.c units.c)
