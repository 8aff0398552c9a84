gpulot_folder(plan job)
