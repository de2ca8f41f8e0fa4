"""Labels and detections, with a module for each tool's dialect."""
