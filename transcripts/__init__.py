"""One parser per host format. Parsers do no I/O: records go in, turns come out."""
