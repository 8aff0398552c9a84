gpulot_folder(daemon store protocol)
