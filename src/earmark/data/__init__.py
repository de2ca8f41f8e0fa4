"""From audio files and their labels to the tensors that training reads."""
