"""The tables of a user's files made into a `Corpus`, with its labels settled. `assemble` is the entry."""
