gpulot_folder(ssh client)
