"""Tables, graphs and pages that show a mapping. None of them changes the IR."""
