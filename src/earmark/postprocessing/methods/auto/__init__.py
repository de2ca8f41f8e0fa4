"""The default method: boxes chosen, corrected and rated by small linear models that are fitted to the labels."""
