"""Automation owns intent: it reads snapshots and sends steering commands. It never moves a ship."""
