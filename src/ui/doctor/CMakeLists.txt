gpulot_folder(doctor client daemon config)
