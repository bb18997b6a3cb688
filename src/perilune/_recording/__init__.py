"""Recordings: the message stream of a world in an MCAP file, and everything that is done with one."""
