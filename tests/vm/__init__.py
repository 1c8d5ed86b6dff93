"""Runs scripts where there is a hardware shadow stack: here, or in Linux under Bochs."""
