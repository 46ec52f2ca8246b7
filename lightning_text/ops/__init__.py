"""Ragged data, and every choice between a tuned kernel and a plain one."""
