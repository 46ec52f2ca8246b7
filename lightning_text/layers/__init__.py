"""Plain torch building blocks and the optimiser. All tuned code lives here."""
