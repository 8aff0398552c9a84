gpulot_folder(protocol job)
