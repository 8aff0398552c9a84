gpulot_folder(pack commands)
