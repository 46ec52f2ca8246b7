"""The HTTP server behind `lt-run serve`. Its routes follow Hugging Face's text-embeddings-inference."""
