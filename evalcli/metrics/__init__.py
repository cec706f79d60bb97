"""Every metric, defined once in the module of its family, with its optimal constant."""
