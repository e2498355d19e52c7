"""Tables and pictures, made from the recorded results. Nothing here measures anything."""
