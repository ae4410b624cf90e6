"""Audio, corpora, transcripts and lexicons, read from the files that users have."""
