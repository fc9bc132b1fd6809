"""Boxes, masks, frames and sequences."""
