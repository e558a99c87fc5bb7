"""The crowd engine, shared by every provider. docs/architecture.md states the rules it keeps."""
