"""ELMo's language model and Hugging Face encoders."""
