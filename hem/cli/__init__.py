"""Arguments and output of the hem command."""
