"""In a child process: run guarded tests in a copy of the project, under mutations."""
