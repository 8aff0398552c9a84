gpulot_dependency(sqlite3 sqlite3.h libsqlite3-dev)
gpulot_folder(store protocol dependency::sqlite3 m pthread)
