needle_sources(aliases.c commit_log.c directory.c hive.c sift.c table_folder.c)
