"""The crash sweep: a node is crashed at each commit of small workloads. docs/guarantees.md has the method."""
