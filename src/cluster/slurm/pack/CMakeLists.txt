gpulot_folder(pack client)
