"""Pretrained models, adapters and decoding."""
