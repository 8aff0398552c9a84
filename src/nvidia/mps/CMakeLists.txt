gpulot_folder(mps base)
