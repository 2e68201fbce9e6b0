"""What changes the world, one concern a module."""
