gpulot_folder(job base)
