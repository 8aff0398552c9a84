gpulot_folder(script job)
