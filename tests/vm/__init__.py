"""Runs scripts where there is a hardware shadow stack: here, or in Linux on an emulator."""
