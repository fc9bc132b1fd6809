"""Other toolkits' result formats: a reader and a writer for each."""
