"""Signature pad drivers: decode the bytes from a pad into pen samples and signatures."""
