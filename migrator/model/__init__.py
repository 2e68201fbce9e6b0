"""The data that the other layers share."""
