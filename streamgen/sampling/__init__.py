"""The stratified sample of sessions that everything is learned from."""
