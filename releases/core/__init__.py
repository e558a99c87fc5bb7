"""A dataset's files: the SerenLens rows, their manifest, and the release without text."""
