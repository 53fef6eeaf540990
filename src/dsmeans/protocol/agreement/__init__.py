"""Spreading digests to every site, and agreeing on one model of them."""
