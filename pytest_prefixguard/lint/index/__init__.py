"""What is where: files, their outlines, and the names that they define and import."""
