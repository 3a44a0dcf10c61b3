"""Times Keel beside its peers. bench/compare is the command."""
