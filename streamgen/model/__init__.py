"""One re-estimation: a weighted sample in, an immutable model out."""
