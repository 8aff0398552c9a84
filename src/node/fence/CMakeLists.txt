gpulot_folder(fence nvidia)
