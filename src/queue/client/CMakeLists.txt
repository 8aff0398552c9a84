gpulot_folder(client protocol keeper sbatch sweep)
