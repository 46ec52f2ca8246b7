"""What is kept on disk: files, locks, finished runs, and the migrations of older formats. No torch here."""
