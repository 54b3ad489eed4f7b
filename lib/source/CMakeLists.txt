needle_sources(directory.c hive.c sift.c table_folder.c)
