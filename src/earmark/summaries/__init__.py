"""From events and effort to counts and rates."""
