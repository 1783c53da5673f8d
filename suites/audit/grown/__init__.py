"""Operators from torch's own OpInfo list, grown from its samples and compared with themselves."""
