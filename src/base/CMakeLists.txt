gpulot_folder(base)
