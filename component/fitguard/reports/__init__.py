"""Everything that people and programs read about a run. All of it derives from the journal."""
