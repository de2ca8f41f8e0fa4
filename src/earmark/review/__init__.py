"""The page on which people check detections by eye and ear."""
