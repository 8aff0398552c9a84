gpulot_folder(protocol keeper)
