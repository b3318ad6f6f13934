"""`streamgen evaluate`: the methods and generalizations side by side, on anyone's log."""
