gpulot_folder(client protocol sbatch)
