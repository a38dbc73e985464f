"""Files in, frames out: tables, captions, action units, word vectors, and the cache."""
