gpulot_folder(config commands fence)
