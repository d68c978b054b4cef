"""Maps as pictures: the preview, and plots on matplotlib axes."""
