gpulot_folder(sampler nvidia)
