gpulot_folder(sbatch script)
